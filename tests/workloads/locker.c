/* SPDX-License-Identifier: MIT */
/* locker MODE ARG...: waits for locks in known ways, under known names. See modes[]. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A frame of its own, under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline)) static
#else
#define FRAME __attribute__((noipa)) static
#endif
/* After a call, so that it is no jump. */
#define KEEP_FRAME() __asm__ volatile("")

#define THREADS_MAX 1024

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t phase_end;
static sem_t free_slots;
static uint32_t bare_word;

static char **arguments;
static _Atomic uint64_t waited_ns, waiters;
static _Thread_local long position;

static long argument(int nth)
{
	return strtol(arguments[nth], NULL, 10);
}

static void check(int ok)
{
	if (!ok) {
		perror("locker");
		exit(1);
	}
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static void await_input(void)
{
	char byte;

	puts("ready");
	fflush(stdout);
	check(read(0, &byte, 1) >= 0);
}

/* Until so many other threads are asleep in that call, however slow the machine is. */
static void await_sleepers(const _Atomic pid_t *tids, long count, long call)
{
	for (long i = 0; i < count; usleep(200)) {
		char path[64], line[32] = "";
		FILE *file;

		snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", tids[i]);
		file = fopen(path, "r");
		if (file && fgets(line, sizeof(line), file) && strtol(line, NULL, 10) == call)
			i++;
		if (file)
			fclose(file);
	}
}

static pthread_t threads[THREADS_MAX];
static _Atomic pid_t tids[THREADS_MAX];
static void (*works[THREADS_MAX])(void);
static long n_threads;

static void *run(void *nth)
{
	position = (long)nth;
	tids[position] = gettid();
	works[position]();
	return NULL;
}

static void start(long count, void (*work)(void))
{
	check(n_threads + count <= THREADS_MAX);
	for (; count > 0; count--, n_threads++) {
		works[n_threads] = work;
		check(!pthread_create(&threads[n_threads], NULL, run, (void *)n_threads));
	}
}

FRAME void join_all(void)
{
	while (n_threads) {
		pthread_join(threads[--n_threads], NULL);
		tids[n_threads] = 0;
	}
}

FRAME void take_table(void)
{
	uint64_t began;

	if (!pthread_mutex_trylock(&table_lock))
		return;
	began = now();
	pthread_mutex_lock(&table_lock);
	waited_ns += now() - began;
	waiters++;
}

FRAME void update_table(void)
{
	take_table();
	usleep(argument(1));
	pthread_mutex_unlock(&table_lock);
	KEEP_FRAME();
}

FRAME void hold_for(void (*meanwhile)(void))
{
	pthread_mutex_lock(&table_lock);
	start(argument(0), update_table);
	await_sleepers(tids, n_threads, SYS_futex);
	meanwhile();
	pthread_mutex_unlock(&table_lock);
	KEEP_FRAME();
}

static void linger(void)
{
	usleep(20000);
}

static void queue(void)
{
	hold_for(linger);
}

static void stuck(void)
{
	hold_for(await_input);
}

static _Atomic long items;

FRAME void await_work(void)
{
	pthread_mutex_lock(&queue_lock);
	for (long left = argument(2); left > 0; left--, items--)
		while (!items)
			pthread_cond_wait(&queue_filled, &queue_lock);
	pthread_mutex_unlock(&queue_lock);
}

static void feed(void)
{
	for (long left = argument(2); left > 0; left--) {
		await_sleepers(tids + n_threads - 1, 1, SYS_futex);
		usleep(argument(3));
		items++;
		pthread_cond_signal(&queue_filled);
		while (items)
			usleep(100);
	}
}

static void idle(void)
{
	queue();
	start(1, await_work);
	feed();
}

FRAME void read_index(void)
{
	pthread_rwlock_rdlock(&index_lock);
	pthread_rwlock_unlock(&index_lock);
}

FRAME void take_slot(void)
{
	sem_wait(&free_slots);
	KEEP_FRAME();
}

FRAME void end_phase(void)
{
	pthread_barrier_wait(&phase_end);
	KEEP_FRAME();
}

FRAME void sleep_on_word(void)
{
	syscall(SYS_futex, &bare_word, FUTEX_WAIT_PRIVATE, 0, NULL);
	KEEP_FRAME();
}

static void outlast_main(void)
{
	_Atomic pid_t leader = getpid();

	await_sleepers(&leader, 1, SYS_futex);
	linger();
}

static void kinds(void)
{
	pthread_rwlock_wrlock(&index_lock);
	pthread_barrier_init(&phase_end, NULL, 2);
	sem_init(&free_slots, 0, 0);
	start(1, read_index);
	start(1, take_slot);
	start(1, end_phase);
	start(1, sleep_on_word);
	await_sleepers(tids, n_threads, SYS_futex);
	linger();
	pthread_rwlock_unlock(&index_lock);
	sem_post(&free_slots);
	pthread_barrier_wait(&phase_end);
	syscall(SYS_futex, &bare_word, FUTEX_WAKE_PRIVATE, 1);
	join_all();
	start(1, outlast_main);
}

FRAME void time_out(void)
{
	const struct timespec patience = { .tv_nsec = argument(2) * 1000 };

	for (long left = argument(1); left > 0; left--)
		syscall(SYS_futex, &bare_word, FUTEX_WAIT_PRIVATE, patience.tv_nsec ? 0 : 1,
			&patience);
}

static void timeouts(void)
{
	start(argument(0), time_out);
}

/* Each is born of the last, so one that is missed hides all that follow. */
static void *descend(void *late_left)
{
	long left = (long)late_left;
	pthread_t child;

	if (left < 0 && read(0, &(char){ 0 }, 1) >= 0) {
		pthread_setname_np(pthread_self(), "late");
		left = argument(0);
	}
	if (left == 0) {
		sem_post(&free_slots);
		return NULL;
	}
	time_out();
	check(!pthread_create(&child, NULL, descend, (void *)(left < 0 ? left : left - 1)));
	pthread_detach(child);
	return NULL;
}

static void churn(void)
{
	pthread_t first;

	sem_init(&free_slots, 0, 0);
	puts("ready");
	fflush(stdout);
	fcntl(0, F_SETFL, O_NONBLOCK);
	check(!pthread_create(&first, NULL, descend, (void *)-1L));
	pthread_detach(first);
	take_slot();
}

FRAME void lock_file(int fd, int by_fcntl, int type)
{
	if (by_fcntl)
		check(!fcntl(fd, F_OFD_SETLKW, &(struct flock){ .l_type = type }));
	else
		check(!flock(fd, type == F_UNLCK ? LOCK_UN : LOCK_EX));
	KEEP_FRAME();
}

static int open_file(void)
{
	int fd = open(arguments[0], O_RDWR | O_CREAT, 0600);

	check(fd >= 0);
	return fd;
}

FRAME void await_file(void)
{
	uint64_t began = now();

	lock_file(open_file(), argument(1), F_WRLCK);
	waited_ns += now() - began;
	waiters++;
	await_input();
}

FRAME void hold_file(void)
{
	int fd = open_file();

	lock_file(fd, argument(1), F_WRLCK);
	start(1, await_file);
	await_sleepers(tids, 1, argument(1) ? SYS_fcntl : SYS_flock);
	linger();
	lock_file(fd, argument(1), F_UNLCK);
	KEEP_FRAME();
}

/* Each takes the process's mmap_lock, and a long time. */
FRAME void map_memory(void)
{
	const size_t bytes = 4 << 20;

	for (long left = argument(1); left > 0; left--)
		munmap(mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
		       bytes);
}

static void mappers(void)
{
	start(argument(0), map_memory);
}

FRAME void count_up(void)
{
	static volatile uint64_t total;

	for (long left = argument(1); left > 0; left--) {
		pthread_mutex_lock(&table_lock);
		for (int i = 0; i < 50; i++)
			total++;
		pthread_mutex_unlock(&table_lock);
	}
}

static void hammer(void)
{
	start(argument(0), count_up);
}

/* Two threads that each sleep for the other at every turn, on any number of CPUs. */
FRAME void take_turns(void)
{
	static pthread_mutex_t batons[3] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER,
					     PTHREAD_MUTEX_INITIALIZER };
	long held = position;

	pthread_mutex_lock(&batons[held]);
	end_phase();
	for (long left = argument(0); left > 0; left--, held = (held + 1) % 3) {
		pthread_mutex_lock(&batons[(held + 1) % 3]);
		pthread_mutex_unlock(&batons[held]);
	}
	pthread_mutex_unlock(&batons[held]);
}

static void relay(void)
{
	pthread_barrier_init(&phase_end, NULL, 2);
	start(2, take_turns);
}

static const struct {
	const char *name;
	const char *usage;
	int n_arguments;
	void (*run)(void);
} modes[] = {
	{ "queue", "THREADS US: all wait for table_lock, and hold it so long", 2, queue },
	{ "stuck", "THREADS US: the same, but only after a byte of input", 2, stuck },
	{ "idle", "THREADS US ITEMS US: a queue, and a worker that waits for items", 4, idle },
	{ "kinds", ": an rwlock, a semaphore, a barrier, a bare futex and a join", 0, kinds },
	{ "timeouts", "THREADS WAITS US: on bare_word; with 0 they return at once", 3, timeouts },
	{ "churn", "THREADS WAITS US: one such thread after another; after input, so many more", 3,
	  churn },
	{ "file", "PATH BY_FCNTL: one wait; it ends after a byte of input", 2, hold_file },
	{ "mappers", "THREADS MAPPINGS: contend in the kernel", 2, mappers },
	{ "hammer", "THREADS TURNS: short turns at table_lock", 2, hammer },
	{ "relay", "TURNS: a mutex is handed over at each", 1, relay },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++) {
		if (argc == 2 + modes[i].n_arguments && !strcmp(argv[1], modes[i].name)) {
			arguments = argv + 2;
			modes[i].run();
			join_all();
			printf("%" PRIu64 " %" PRIu64 "\n", waiters, waited_ns);
			return 0;
		}
	}
	for (size_t i = 0; i < sizeof(modes) / sizeof(modes[0]); i++)
		fprintf(stderr, "usage: locker %s %s\n", modes[i].name, modes[i].usage);
	return 2;
}
