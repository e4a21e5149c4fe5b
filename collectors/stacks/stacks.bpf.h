/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

/*
 * Captures stacks for stacks.h. Include it after the kernel's types and libbpf's helpers. Call it
 * when a wait has ended, in the thread that waited:
 *
 *	if (stack_admit(&ring, now, waited_ns))
 *		event = stack_reserve(&ring, offsetof(struct event, stack), pid, now);
 *	if (!event)
 *		return count_without_a_stack();
 *	stack_add_kernel(&event->stack, context);	(optional)
 *	...
 *	stack_submit(&ring, event);
 *
 * It needs no scratch memory, so the program may be preempted. An event takes 4K to 31K of the
 * ring, which should have 8M.
 */

#include "collectors/stacks/record.h"

#define STACK_RATE 5000 /* a second */
#define STACK_NS_PER_S 1000000000ULL
#define STACK_SMALL_BYTES (3 * STACK_CHUNK_BYTES)
#define STACK_MEDIUM_BYTES (10 * STACK_CHUNK_BYTES)
#define STACK_SP_WORD 19
#define STACK_NO_USER_FLAGS 0x00200010 /* PF_KTHREAD, PF_IO_WORKER */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct thread_struct___stacks {
	unsigned long fsbase;
};

struct mm_struct___stacks {
	unsigned long start_stack;
};

struct task_struct___stacks {
	unsigned int flags;
	struct mm_struct___stacks *mm;
	struct thread_struct___stacks thread;
};
#pragma clang attribute pop

struct stack_skips stack_skips;
/* When the stacks taken so far will have been paid for. A race admits a few more. */
static __u64 stack_paid_ns;

/*
 * Whether a stack may be taken now. Longer waits may run further into debt and fill more of the
 * ring, so a storm of short ones never takes their stacks away.
 */
static __always_inline _Bool stack_admit(void *ring, __u64 now_ns, __u64 waited_ns)
{
	__u64 rank = 1 + (waited_ns >= STACK_NS_PER_S / 100) + (waited_ns >= STACK_NS_PER_S / 10);
	__u64 paid_ns = stack_paid_ns > now_ns ? stack_paid_ns : now_ns;

	if (paid_ns - now_ns > rank * STACK_NS_PER_S) {
		__sync_fetch_and_add(&stack_skips.rate_limited, 1);
		return 0;
	}
	if (bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >
	    bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 8 * (4 + rank)) {
		__sync_fetch_and_add(&stack_skips.ring_busy, 1);
		return 0;
	}
	stack_paid_ns = paid_ns + STACK_NS_PER_S / STACK_RATE;
	return 1;
}

static __always_inline _Bool stack_has_user(struct task_struct *task)
{
	struct task_struct___stacks *own = (void *)task;

	return !(own->flags & STACK_NO_USER_FLAGS) && own->mm;
}

static __always_inline __u64 stack_bottom(struct task_struct *task)
{
	__u64 sp = 0;

	bpf_probe_read_kernel(&sp, sizeof(sp), (__u64 *)bpf_task_pt_regs(task) + STACK_SP_WORD);
	return sp & ~(__u64)(STACK_CHUNK_BYTES - 1);
}

/*
 * How far the stack reaches above bottom, or 0 if that is unknown or too far. The main thread's
 * ends below its arguments, and the C libraries put another's just below its thread pointer.
 */
static __always_inline __u64 stack_extent(struct task_struct *task, __u64 bottom)
{
	struct task_struct___stacks *own = (void *)task;
	__u64 to_arguments = own->mm->start_stack - bottom, to_thread = own->thread.fsbase - bottom;

	if (to_arguments < STACK_USER_BYTES)
		return to_arguments + 1;
	return to_thread < STACK_USER_BYTES ? to_thread : 0;
}

/* Starts a record that has no frames yet. */
static __always_inline void stack_init(struct stack_record *record, struct task_struct *task,
				       __u32 pid, __u64 now_ns)
{
	record->time_ns = now_ns;
	record->pid = pid;
	record->flags = stack_has_user(task) ? STACK_USER_SKIPPED : 0;
	record->n_kernel = 0;
	record->n_bytes = 0;
}

/*
 * room is a constant. With other, task is not the current one, and the program must be sleepable.
 * Within a known extent, a page that cannot be read was never touched, and so holds no frame.
 */
static __always_inline void stack_add_user(struct stack_record *record, struct task_struct *task,
					   __u64 bottom, __u64 extent, __u32 room, _Bool other)
{
	if (bpf_probe_read_kernel(record->registers, sizeof(record->registers),
				  (void *)bpf_task_pt_regs(task)))
		return;
	record->flags = STACK_HAS_REGISTERS;
#pragma clang loop unroll(disable)
	for (__u64 at = 0; at < room && (!extent || at < extent); at += STACK_CHUNK_BYTES) {
		void *to = record->bytes + at, *from = (void *)(bottom + at);
		long err = other ? bpf_copy_from_user_task(to, STACK_CHUNK_BYTES, from, task, 0)
				 : bpf_probe_read_user(to, STACK_CHUNK_BYTES, from);

		if (!err)
			record->n_bytes = at + STACK_CHUNK_BYTES;
		else if (!extent)
			break;
	}
}

static __always_inline void *stack_reserve_room(void *ring, __u64 offset, __u32 pid, __u64 now_ns,
						__u64 bottom, __u64 extent, __u32 room)
{
	struct task_struct *task = bpf_get_current_task_btf();
	void *event = bpf_ringbuf_reserve(ring, offset + STACK_RECORD_HEAD + room, 0);

	if (!event) {
		__sync_fetch_and_add(&stack_skips.ring_busy, 1);
		return 0;
	}
	stack_init(event + offset, task, pid, now_ns);
	if (room)
		stack_add_user(event + offset, task, bottom, extent, room, 0);
	return event;
}

/*
 * Reserves an event whose stack_record lies at offset, a constant, and copies the current thread's
 * user stack into it. The caller fills what comes before. NULL, and counted, if the ring is full.
 */
static __always_inline void *stack_reserve(void *ring, __u64 offset, __u32 pid, __u64 now_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 bottom, extent;

	if (!stack_has_user(task))
		return stack_reserve_room(ring, offset, pid, now_ns, 0, 0, 0);
	bottom = stack_bottom(task);
	extent = stack_extent(task, bottom);
	if (extent && extent <= STACK_SMALL_BYTES)
		return stack_reserve_room(ring, offset, pid, now_ns, bottom, extent,
					  STACK_SMALL_BYTES);
	if (extent && extent <= STACK_MEDIUM_BYTES)
		return stack_reserve_room(ring, offset, pid, now_ns, bottom, extent,
					  STACK_MEDIUM_BYTES);
	return stack_reserve_room(ring, offset, pid, now_ns, bottom, extent, STACK_USER_BYTES);
}

static __always_inline __u8 stack_frames(long bytes)
{
	return bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
}

/* The current thread's kernel frames. context is the program's own. */
static __always_inline void stack_add_kernel(struct stack_record *record, void *context)
{
	record->n_kernel =
		stack_frames(bpf_get_stack(context, record->kernel, sizeof(record->kernel), 0));
}

/* For any event on a ring that carries stacks: its reader is woken once it is an eighth full. */
static __always_inline __u64 stack_wakeup(void *ring)
{
	return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) >
			       bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / 8
		       ? BPF_RB_FORCE_WAKEUP
		       : BPF_RB_NO_WAKEUP;
}

static __always_inline void stack_submit(void *ring, void *event)
{
	bpf_ringbuf_submit(event, stack_wakeup(ring));
}
