/* SPDX-License-Identifier: MIT */
/* A thread that is not the leader writes 1 byte and executes ./next, which writes 2 more. */
#include <err.h>
#include <pthread.h>
#include <unistd.h>

static void *replace_process(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	if (write(STDOUT_FILENO, "a", 1) == 1)
		execl("./next", "next", "again", NULL);
	err(1, "./next");
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	(void)argv;
	if (argc > 1)
		return write(STDOUT_FILENO, "bc", 2) != 2;
	if (pthread_create(&thread, NULL, replace_process, NULL))
		errx(1, "no thread");
	pause();
	return 1;
}
