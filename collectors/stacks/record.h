/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

#include <linux/types.h>

/* What stacks.bpf.h captures and stacks.h names. */

#define STACK_KERNEL_FRAMES 64
#define STACK_REGISTER_WORDS 21 /* struct pt_regs */
#define STACK_USER_BYTES 16384

enum stack_flags {
	STACK_HAS_REGISTERS = 1,
	STACK_USER_SKIPPED = 2, /* it has a user stack, which was not copied */
};

/* Put it last in an event, and send only stack_record_size() of it. */
struct stack_record {
	__u64 time_ns; /* names the address space of that moment */
	__u32 pid;     /* as the daemon's PID namespace numbers it */
	__u8 flags;
	__u8 n_kernel;
	__u16 n_bytes;
	__u64 kernel[STACK_KERNEL_FRAMES]; /* from the leaf */
	__u64 registers[STACK_REGISTER_WORDS];
	__u8 bytes[STACK_USER_BYTES]; /* from the user's stack pointer up */
};

#define STACK_RECORD_HEAD (sizeof(struct stack_record) - STACK_USER_BYTES)

static inline __u64 stack_record_size(const struct stack_record *record)
{
	__u64 n_bytes = record->n_bytes;

	return STACK_RECORD_HEAD + (n_bytes < STACK_USER_BYTES ? n_bytes : STACK_USER_BYTES);
}

/* Stacks that were wanted and not taken. The waits themselves still count, as FRAME_TRUNCATED. */
struct stack_skips {
	__u64 rate_limited;
	__u64 ring_busy;
};
