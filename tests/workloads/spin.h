/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline long thread_cpu_us(void)
{
	struct timespec now;

	/* Not through the vDSO, which perf, the oracle, cannot always unwind. */
	syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Uses so much CPU time, nearly all of it in the function that this is inlined into. */
static inline __attribute__((always_inline)) void spin_us(long us)
{
	for (long end = thread_cpu_us() + us; thread_cpu_us() < end;)
		for (int i = 0; i < 200000; i++)
			__asm__ volatile("");
}
