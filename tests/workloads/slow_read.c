/* SPDX-License-Identifier: MIT */
/* One quick read and one slow one; then it stops itself, and makes another slow one. */
#include <signal.h>
#include <stdint.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define SLOW_NS 400000000

__attribute__((noinline)) static int read_after(long ns)
{
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);
	uint64_t ticks;

	timerfd_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = ns }, NULL);
	return read(timer, &ticks, sizeof(ticks)) == sizeof(ticks);
}

__attribute__((noinline)) static int load_settings(void)
{
	return read_after(1) + read_after(2 * SLOW_NS) == 2;
}

int main(void)
{
	if (!load_settings())
		return 1;
	raise(SIGSTOP);
	return !read_after(SLOW_NS);
}
