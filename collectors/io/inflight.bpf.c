/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#include "collectors/io/thread.bpf.h"

/* An object of its own, loaded at the first read of inflight.tsv, so that the start is quick. */
#define PAGE_BYTES 4096
#define RWSEM_WRITER_OR_WAITERS 3

/* One reader runs this at a time. */
struct {
	struct io_inflight entry;
	char argument[2 * PAGE_BYTES];
} scratch;

/*
 * Copies up to two pages, of which the second need not exist. It does not queue for the lock of an
 * address space, since this file is read when things hang.
 */
static __always_inline __u64 copy_argument(struct task_struct *task, __u64 address)
{
	const struct mm_struct *mm = KERNEL(task, mm);
	__u64 first = PAGE_BYTES - address % PAGE_BYTES;
	long length;

	if (!mm || (bpf_core_field_exists(mm->mmap_lock.count.counter) &&
		    KERNEL(mm, mmap_lock.count.counter) & RWSEM_WRITER_OR_WAITERS))
		return -1;
	barrier_var(first);
	if (first > PAGE_BYTES ||
	    bpf_copy_from_user_task(scratch.argument, first, (void *)address, task, 0))
		return -1;
	scratch.argument[first] = '\0';
	length = bpf_probe_read_kernel_str(scratch.argument, PAGE_BYTES, scratch.argument);
	if (length > (long)first) {
		bpf_copy_from_user_task(scratch.argument + first, PAGE_BYTES,
					(void *)(address + first), task, 0);
		length = bpf_probe_read_kernel_str(scratch.argument, PAGE_BYTES, scratch.argument);
	}
	return length - 1;
}

static __always_inline void find_path(struct task_struct *task, const struct pt_regs *regs)
{
	struct io_inflight *entry = &scratch.entry;
	__u64 address, length;
	struct call call;

	call_read(&call, regs, entry->call);
	if (call_is_packed(&call)) {
		entry->path = TEXT_UNKNOWN;
		return;
	}
	entry->path = call_base(journal_turn(), &call, (__u64)KERNEL(task, files),
				(__u64)KERNEL(task, fs));
	address = call_argument(&call, call.rule.path);
	if (!address)
		return;
	length = copy_argument(task, address);
	if (length < PAGE_BYTES)
		entry->argument_bytes = length;
	else
		entry->path = TEXT_UNKNOWN;
}

SEC("iter.s/task")
int io_inflight(struct bpf_iter__task *context)
{
	struct io_inflight *entry = &scratch.entry;
	struct task_struct *task = context->task;
	const struct thread *thread;
	const struct pt_regs *regs;
	__u32 phase;

	if (!task || task->exit_state || !scope_holds(task))
		return 0;
	regs = (void *)bpf_task_pt_regs(task);
	thread = thread_of(task, kernel_address(task), false);
	phase = thread ? thread->phase : THREAD_OUTSIDE;
	/* The registers of a running thread are those of its last call. */
	if (!call_is_under_way(task, regs) || (thread && phase == THREAD_OUTSIDE && !task->__state))
		return 0;

	*entry = (struct io_inflight){
		.entered_ns = thread && phase != THREAD_OUTSIDE ? thread->entered_ns : 0,
		.born_ns = task->start_time,
		.names = { scope_pid(task), scope_tid(task) },
		.call = call_index(task, regs, regs->orig_ax),
		.state = task->__state,
	};
	bpf_core_read(entry->names.comm, sizeof(entry->names.comm), &task->comm);
	bpf_core_read(entry->names.process, sizeof(entry->names.process),
		      &task->group_leader->comm);
	if (thread && phase == THREAD_TRACED && thread->naming == NAMED)
		entry->path = thread->path;
	else
		find_path(task, regs);
	bpf_seq_write(context->meta->seq, &scratch,
		      sizeof(*entry) + entry->argument_bytes % PAGE_BYTES);
	return 0;
}
