/* SPDX-License-Identifier: MIT */
/* rename_storm COUNT: writes so many bytes to a/short/f, one by one, while its directory moves. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define HERE "a/short"
#define THERE "b/a-name-that-is-too-long-to-lie-inside-its-dentry"

static atomic_bool done;

static void *move(void *unused)
{
	while (!done)
		if (rename(HERE, THERE) < 0 || rename(THERE, HERE) < 0)
			err(1, "rename");
	return unused;
}

int main(int argc, char **argv)
{
	int fd = open(HERE "/f", O_WRONLY | O_CREAT, 0644);
	pthread_t mover;

	if (argc != 2 || fd < 0 || pthread_create(&mover, NULL, move, NULL) != 0)
		errx(2, "usage: rename_storm COUNT, beside the directories " HERE " and b");
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
		if (pwrite(fd, "x", 1, 0) != 1)
			err(1, "pwrite");
	done = 1;
	return pthread_join(mover, NULL);
}
