/* SPDX-License-Identifier: MIT */
/*
 * The turns that a process's life can take, each with 100 ms of CPU time in a function of its own.
 * Built with -shared -DPLUGIN=NAME, it is a library whose work is in NAME().
 */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

/* The line keeps the compiler from making one function of them all. */
#define WORK(name)                                       \
	static __attribute__((noinline)) void name(void) \
	{                                                \
		spin_us(100000 + __LINE__);              \
	}

#ifdef PLUGIN
WORK(PLUGIN)

void (*const plugin)(void) = PLUGIN;
#else
WORK(in_child)
WORK(before_exec)
WORK(in_thread)

/* Each library in turn; they get the same address. */
static int load(char **paths)
{
	for (; *paths; paths++) {
		void *library = dlopen(*paths, RTLD_NOW);
		void (*const *work)(void) = library ? dlsym(library, "plugin") : NULL;

		if (!work)
			return 1;
		printf("%p\n", (void *)work);
		(*work)();
		dlclose(library);
	}
	return 0;
}

static int fork_then_exec(char **command)
{
	if (fork() == 0) {
		in_child();
		_exit(0);
	}
	wait(NULL);
	before_exec();
	execv(command[0], command);
	return 1;
}

static void *outlive_leader(void *leader)
{
	pthread_setname_np(pthread_self(), "survivor");
	pthread_join((pthread_t)leader, NULL);
	puts("alone");
	fflush(stdout);
	getchar();
	in_thread();
	return NULL;
}

static __attribute__((noinline)) void briefly(void)
{
	spin_us(2000);
}

/* Prints the microseconds of CPU time that they spent in briefly(). */
static int have_brief_children(int count)
{
	long *spent_us = mmap(NULL, sizeof(*spent_us), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (spent_us == MAP_FAILED)
		return 1;
	while (count--) {
		if (fork() == 0) {
			long began_us = thread_cpu_us(), ended_us;

			briefly();
			ended_us = thread_cpu_us();
			*spent_us += ended_us - began_us;
			_exit(0);
		}
		wait(NULL);
	}
	printf("%ld\n", *spent_us);
	return 0;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

/* It stops among so many threads, and then goes on as fork_then_exec(). */
static int crowd(int count, char **command)
{
	pthread_t thread;

	while (count--)
		pthread_create(&thread, NULL, idle, NULL);
	raise(SIGSTOP);
	return fork_then_exec(command);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 2 && strcmp(argv[1], "load") == 0)
		return load(argv + 2);
	if (argc > 2 && strcmp(argv[1], "exec") == 0)
		return fork_then_exec(argv + 2);
	if (argc > 2 && strcmp(argv[1], "brief") == 0)
		return have_brief_children(atoi(argv[2]));
	if (argc > 3 && strcmp(argv[1], "crowd") == 0)
		return crowd(atoi(argv[2]), argv + 3);
	pthread_create(&thread, NULL, outlive_leader, (void *)pthread_self());
	pthread_exit(NULL);
}
#endif
