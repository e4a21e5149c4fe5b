/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

#include "collectors/bpf/kernel.bpf.h"

/* These two agree with base/bucket.h. */
__noinline __u32 latency_bucket(__u64 ns)
{
	__u64 edge = 100;
	__u32 bucket = 0;

#pragma unroll
	for (int decade = 0; decade < 9; decade++, edge *= 10, bucket += 3) {
		if (ns < 5 * edge)
			return bucket + (ns >= edge) + (ns >= 2 * edge);
	}
	return bucket + (ns >= edge);
}

/* The number of its bits. A branch would double the states to verify. */
static __always_inline __u32 size_bucket(__u64 bytes)
{
	__u64 bits = 0;

#pragma unroll
	for (int width = 5; width >= 0; width--) {
		__u64 above = -(bytes >> (1 << width)), shift;

		barrier_var(above);
		shift = above >> 63 << width;
		bytes >>= shift;
		bits += shift;
	}
	return bits + bytes;
}
