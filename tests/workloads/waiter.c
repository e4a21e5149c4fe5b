/* SPDX-License-Identifier: MIT */
/* waiter MODE ARG...: waits in known ways, under known functions. See modes[]. */
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A frame of its own, under its own name. */
#define FRAME __attribute__((noinline, used)) static
/* After a call, so that it is no jump. */
#define KEEP_FRAME() __asm__ volatile("")

#define THREADS_MAX 1024

static char **arguments;

static long argument(int position)
{
	return strtol(arguments[position], NULL, 10);
}

static void check(int ok)
{
	if (!ok) {
		perror("waiter");
		exit(1);
	}
}

static uint64_t now(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void await_input(void)
{
	char byte;

	check(read(0, &byte, 1) >= 0);
}

static void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

static void in_threads(long count, void *(*run)(void *))
{
	static pthread_t threads[THREADS_MAX];

	check(count <= THREADS_MAX);
	for (long i = 0; i < count; i++)
		check(!pthread_create(&threads[i], NULL, run, NULL));
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

FRAME void nap(long us)
{
	nanosleep(&(struct timespec){ us / 1000000, us % 1000000 * 1000 }, NULL);
	KEEP_FRAME();
}

/* Its frame spans pages. */
FRAME void roomy(long us)
{
	volatile char room[9000];

	room[0] = 0;
	nap(us);
	room[sizeof(room) - 1] = room[0];
}

static long voluntary_switches(void)
{
	struct rusage usage;

	check(!getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

/* Prints how long the naps took, and how often the kernel says that they gave up the CPU. */
FRAME void *take_naps(void *unused)
{
	long count = argument(0), us = argument(1), switches;
	uint64_t start;

	roomy(-1); /* is refused at once, and takes the page faults, which may also wait */
	start = now(CLOCK_MONOTONIC);
	switches = voluntary_switches();
	while (count--)
		roomy(us);
	switches = voluntary_switches() - switches;
	printf("%" PRIu64 " %ld\n", now(CLOCK_MONOTONIC) - start, switches);
	return unused;
}

FRAME void naps(void)
{
	take_naps(NULL);
	KEEP_FRAME();
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is its purpose. */
FRAME void descend(long depth)
{
	volatile char room[64];

	room[0] = 0;
	if (depth > 1)
		descend(depth - 1);
	else
		nap(20000);
	room[1] = room[0];
}

static void deep(void)
{
	descend(argument(0));
}

static void crowd(void)
{
	in_threads(argument(2), take_naps);
}

FRAME void stuck_reading(void)
{
	int fd = open(arguments[0], O_RDWR);
	char byte;

	say("ready");
	check(read(fd, &byte, 1) == 1);
	KEEP_FRAME();
}

FRAME void *spin(void *unused)
{
	while (now(CLOCK_THREAD_CPUTIME_ID) < (uint64_t)argument(0) * 1000000)
		for (volatile int i = 0; i < 100000; i++)
			;
	return unused;
}

static void rivals(void)
{
	cpu_set_t one = {};

	CPU_SET(sched_getcpu(), &one);
	check(!sched_setaffinity(0, sizeof(one), &one));
	in_threads(2, spin);
}

/* Prints how often fsync gave up the CPU. */
FRAME void flush(void)
{
	static char block[1 << 16];
	int fd = open(arguments[0], O_WRONLY | O_CREAT, 0600);
	long switches = 0;

	for (int i = 0; i < 10; i++) {
		check(write(fd, block, sizeof(block)) > 0);
		switches -= voluntary_switches();
		check(!fsync(fd));
		switches += voluntary_switches();
	}
	printf("%ld\n", switches);
}

static void *return_at_once(void *unused)
{
	return unused;
}

static void churn(void)
{
	for (long i = argument(0); i > 0; i--)
		in_threads(1, return_at_once);
	say("ready");
	await_input();
}

static __attribute__((noinline)) void spawn_many(void)
{
	for (long i = argument(0); i > 0; i--) {
		pid_t pid;

		if (posix_spawnp(&pid, "true", NULL, NULL, (char *[]){ "true", NULL }, NULL) != 0 ||
		    waitpid(pid, NULL, 0) != pid)
			exit(1);
	}
}

static void *exec_sleep(void *unused)
{
	nap(20000);
	execlp("sleep", "sleep", "0.05", NULL);
	return unused;
}

static void thread_execs(void)
{
	in_threads(1, exec_sleep);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_t main_thread;
static sem_t sem;

FRAME void *block(void *kind)
{
	pthread_setname_np(pthread_self(), kind);
	if (!strcmp(kind, "mutex"))
		pthread_mutex_lock(&mutex);
	if (!strcmp(kind, "rwlock"))
		pthread_rwlock_rdlock(&rwlock);
	if (!strcmp(kind, "cond") && !pthread_mutex_lock(&guard))
		pthread_cond_wait(&cond, &guard);
	if (!strcmp(kind, "sem"))
		sem_wait(&sem);
	if (!strcmp(kind, "join"))
		pthread_join(main_thread, NULL);
	if (!strcmp(kind, "barrier"))
		pthread_barrier_wait(&barrier);
	if (!strcmp(kind, "flock"))
		flock(open(arguments[0], O_RDONLY), LOCK_EX);
	if (!strcmp(kind, "fcntl"))
		fcntl(open(arguments[0], O_RDWR), F_OFD_SETLKW,
		      &(struct flock){ .l_type = F_WRLCK });
	KEEP_FRAME();
	return NULL;
}

static void blocked(void)
{
	static char *const kinds[] = { "mutex", "rwlock",  "cond",  "sem",
				       "join",	"barrier", "flock", "fcntl" };
	int fd = open(arguments[0], O_RDWR | O_CREAT, 0600);
	pthread_t thread;

	main_thread = pthread_self();
	check(!flock(fd, LOCK_EX) && !fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }));
	pthread_mutex_lock(&mutex);
	pthread_rwlock_wrlock(&rwlock);
	pthread_barrier_init(&barrier, NULL, 2);
	sem_init(&sem, 0, 0);
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		check(!pthread_create(&thread, NULL, block, kinds[i]));
	say("ready");
	await_input();
}

/* Its expected value is a mutex's, so only the stack tells that it is a barrier. */
static void *second_round(void *unused)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return unused;
}

static void late_to_barrier(void)
{
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	check(!pthread_create(&thread, NULL, second_round, NULL));
	pthread_barrier_wait(&barrier);
	nap(argument(0));
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
}

/* Faulting the pages in holds the address space's lock for reading, and munmap needs it alone. */
static void *remap(void *unused)
{
	for (int i = 0; i < 20; i++) {
		size_t size = 8 << 20;
		void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
				   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

		check(pages != MAP_FAILED && !munmap(pages, size));
	}
	return unused;
}

static void remappers(void)
{
	in_threads(4, remap);
}

/* Each nap is a first for its thread's name, so no two can be summed. */
static void aliases(void)
{
	long switches = voluntary_switches(), us = 10;
	char name[32];

	prctl(PR_SET_TIMERSLACK, 1);
	for (long i = argument(0); i > 0; i--) {
		snprintf(name, sizeof(name), "n%ld", i);
		prctl(PR_SET_NAME, name);
		/* On a slow CPU a short nap is over before it begins. */
		for (long before = voluntary_switches(); nap(us), voluntary_switches() == before;)
			us += 10;
		us -= us > 10;
	}
	printf("%ld\n", voluntary_switches() - switches);
}

static const struct mode {
	const char *name;
	int n_arguments;
	void (*run)(void);
} modes[] = {
	{ "naps", 2, naps },		   /* COUNT MICROSECONDS */
	{ "crowd", 3, crowd },		   /* COUNT MICROSECONDS THREADS */
	{ "deep", 1, deep },		   /* FRAMES */
	{ "stuck", 1, stuck_reading },	   /* FIFO */
	{ "rivals", 1, rivals },	   /* MILLISECONDS for each of two threads on one CPU */
	{ "flush", 1, flush },		   /* FILE */
	{ "churn", 1, churn },		   /* THREADS, one after another; then awaits input */
	{ "spawn", 1, spawn_many },	   /* PROCESSES, one after another */
	{ "exec", 0, thread_execs },	   /* from a second thread */
	{ "blocked", 1, blocked },	   /* FILE: a thread in each kind of wait, until input */
	{ "barrier", 1, late_to_barrier }, /* MICROSECONDS */
	{ "aliases", 1, aliases },	   /* COUNT */
	{ "remap", 0, remappers },
};

int main(int argc, char **argv)
{
	arguments = argv + 2;
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (argc == modes[i].n_arguments + 2 && !strcmp(argv[1], modes[i].name)) {
			modes[i].run();
			return 0;
		}
	}
	return 2;
}
