/* SPDX-License-Identifier: MIT */
/*
 * phases THREADS SERIAL PARALLEL SLEEP LOCKED SKEW, in milliseconds. The main thread works alone
 * for SERIAL, then is one of THREADS that share PARALLEL. Each also sleeps for SLEEP and holds a
 * mutex for LOCKED, and the main one works for SKEW more. It prints its own measure, in
 * nanoseconds.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define THREADS_MAX 64

struct worker {
	pthread_t thread;
	pid_t tid;
	uint64_t born, ended, cpu, slept, locked, queued;
};

static pthread_mutex_t shared = PTHREAD_MUTEX_INITIALIZER;
static uint64_t share_ns, sleep_ns, locked_ns;

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

/* How long this thread has waited for a CPU, by the kernel's own count. */
static uint64_t queued(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	char line[128], *rest;

	if (!file || !fgets(line, sizeof(line), file))
		exit(1);
	fclose(file);
	strtoull(line, &rest, 10);
	return strtoull(rest, NULL, 10);
}

/* A clock that stands still while this thread waits for a CPU. */
static uint64_t unqueued_now(void)
{
	uint64_t before, time;

	do {
		before = queued();
		time = now(CLOCK_MONOTONIC);
	} while (queued() != before);
	return time - before;
}

static void compute(uint64_t ns)
{
	uint64_t end = now(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (now(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 10000; i++)
			;
}

static void rest(uint64_t ns)
{
	if (ns)
		nanosleep(&(struct timespec){ ns / 1000000000, ns % 1000000000 }, NULL);
}

static void work(struct worker *worker)
{
	uint64_t start = unqueued_now();

	worker->tid = gettid();
	rest(sleep_ns);
	worker->slept = unqueued_now() - start;

	start = unqueued_now();
	pthread_mutex_lock(&shared);
	worker->locked = unqueued_now() - start;
	start = unqueued_now();
	rest(locked_ns);
	worker->slept += unqueued_now() - start;
	pthread_mutex_unlock(&shared);

	compute(share_ns);
}

static void finish(struct worker *worker)
{
	worker->cpu = now(CLOCK_THREAD_CPUTIME_ID);
	worker->queued = queued();
	worker->ended = now(CLOCK_MONOTONIC);
}

static void *run_worker(void *argument)
{
	struct worker *worker = argument;

	worker->born = unqueued_now();
	work(worker);
	finish(worker);
	return NULL;
}

static uint64_t milliseconds(const char *text)
{
	return strtoull(text, NULL, 10) * 1000000;
}

int main(int argc, char **argv)
{
	static struct worker workers[THREADS_MAX];
	long count = argc == 7 ? strtol(argv[1], NULL, 10) : 0;

	if (count < 1 || count > THREADS_MAX)
		return 2;
	share_ns = milliseconds(argv[3]) / count;
	sleep_ns = milliseconds(argv[4]);
	locked_ns = milliseconds(argv[5]);

	workers[0].born = now(CLOCK_MONOTONIC);
	compute(milliseconds(argv[2]));
	for (long i = 1; i < count; i++)
		if (pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]))
			return 1;
	work(&workers[0]);
	compute(milliseconds(argv[6]));
	for (long i = 1; i < count; i++)
		pthread_join(workers[i].thread, NULL);
	finish(&workers[0]);

	puts("tid born ended cpu queued slept locked");
	for (const struct worker *worker = workers; worker < workers + count; worker++)
		printf("%d %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64
		       "\n",
		       worker->tid, worker->born, worker->ended, worker->cpu, worker->queued,
		       worker->slept, worker->locked);
	return 0;
}
