/* SPDX-License-Identifier: MIT */
/* hot MS: three quarters of that CPU time below qsort, and one quarter beside it. */
#include <stdlib.h>

#include "spin.h"

static long quarter_us;

static inline __attribute__((always_inline)) void weigh(void)
{
	spin_us(3 * quarter_us);
}

static __attribute__((noinline)) int compare(const void *a, const void *b)
{
	weigh();
	return *(const int *)a - *(const int *)b;
}

static __attribute__((noinline)) int sort_pair(void)
{
	int pair[] = { 2, 1 };

	qsort(pair, 2, sizeof(pair[0]), compare);
	return pair[0];
}

static __attribute__((noinline)) void beside(void)
{
	spin_us(quarter_us);
}

int main(int argc, char **argv)
{
	quarter_us = argc > 1 ? atol(argv[1]) * 250 : 0;
	beside();
	return sort_pair() != 1;
}
