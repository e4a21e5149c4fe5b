/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

#include "collectors/io/record.h"

#define JOURNAL_HALF_BYTES IO_HALF_BYTES

#include "collectors/bpf/call.bpf.h"
#include "collectors/scope/identity.bpf.h"

enum thread_phase {
	THREAD_OUTSIDE,
	THREAD_TIMED, /* in a call that was not chosen: only entered_ns is set, for inflight.tsv */
	THREAD_TRACED,
};

enum thread_naming {
	NAMED,
	NAMED_AT_EXIT,
	NAMED_IN_PART, /* its argument could not be read yet, and path is its directory */
};

/* What a thread keeps from the entry of a call to its exit. Nothing is kept for each CPU. */
struct thread {
	__u8 phase;
	__u8 naming;
	__u32 era;
	__u64 entered_ns;
	__u64 exited_ns; /* of the last traced call */
	__u64 disk_bytes;
	__u64 task;
	__u64 path;
	__u64 source;
	struct call call;
};

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} io_threads SEC(".maps");
