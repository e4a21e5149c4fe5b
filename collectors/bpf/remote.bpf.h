/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

#include "collectors/bpf/kernel.bpf.h"

/*
 * The memory of another task, for sleepable programs. A copy takes that task's mmap_lock and faults
 * pages in, so it could wait as long as the task does. These keep to what cannot be stuck.
 */
#define PAGE_BYTES 4096

struct vm_area_struct {
	unsigned long vm_end;
} __attribute__((preserve_access_index));

static long remote_note_end(struct task_struct *task UNUSED, struct vm_area_struct *area,
			    __u64 *end)
{
	*end = area->vm_end;
	return 0;
}

/* The bytes from address to the end of its mapping. 0 if there is none, or if the lock is taken. */
static __always_inline __u64 remote_reach(struct task_struct *task, __u64 address)
{
	__u64 end = address;

	bpf_find_vma(task, address, remote_note_end, &end, 0);
	return end - address;
}

/*
 * Copies a string that the task's call has read, and gives its length, cut to below PAGE_BYTES; or
 * -1. to has room for two pages. The second page is touched only if the string reaches it.
 */
static __always_inline long remote_copy_string(char *to, struct task_struct *task, __u64 address)
{
	__u64 first = PAGE_BYTES - address % PAGE_BYTES;
	long size;

	if (!remote_reach(task, address))
		return -1;
	barrier_var(first);
	if (first > PAGE_BYTES || bpf_copy_from_user_task(to, first, (void *)address, task, 0))
		return -1;
	to[first] = '\0';
	size = bpf_probe_read_kernel_str(to, PAGE_BYTES, to);
	if (size > (long)first) {
		bpf_copy_from_user_task(to + first, PAGE_BYTES, (void *)(address + first), task, 0);
		size = bpf_probe_read_kernel_str(to, PAGE_BYTES, to);
	}
	return size > 0 ? size - 1 : -1;
}
