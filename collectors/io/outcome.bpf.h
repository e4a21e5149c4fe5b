/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

#include "collectors/bpf/bucket.bpf.h"
#include "collectors/io/thread.bpf.h"

/* What a call's result adds to what its entry told: its path, its flags, and what it moved. */
#define CREAT_FLAGS 01101 /* O_WRONLY, O_CREAT, O_TRUNC */
#define AT_EMPTY_PATH 0x1000
#define MSG_PEEK 2
#define FMODE_WRITE 2
#define MESSAGES_MAX 1024

struct messages {
	__u64 length_address; /* of the first one's msg_len */
	__u64 stride;
	__u64 bytes;
};

static long add_message(__u32 index, struct messages *messages)
{
	__u32 length = 0;

	bpf_probe_read_user(&length, sizeof(length),
			    (void *)(messages->length_address + index * messages->stride));
	messages->bytes += length;
	return 0;
}

static __always_inline __u64 bytes_of_messages(const struct call *call, __u64 count)
{
	bool narrow = call->index >= CALLS_PER_ABI;
	struct messages messages = { call->arguments[2] + (narrow ? 28 : 56), narrow ? 32 : 64 };

	bpf_loop(count < MESSAGES_MAX ? count : MESSAGES_MAX, add_message, &messages, 0);
	return messages.bytes;
}

static __always_inline __u32 user_word(__u64 address)
{
	__u32 word = 0;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

/* The kernel has read the argument since, so its page is there now. */
static __always_inline __u64 finish_naming(__u64 turn, const struct task_struct *task,
					   struct thread *thread, long result)
{
	struct call *call = &thread->call;

	if (call->rule.kind == CALL_EXEC && result == 0) {
		if (call_argument(call, call->rule.detail) & AT_EMPTY_PATH)
			return thread->path;
		/* The old memory has gone; the new stack has a copy behind the environment. */
		call->arguments[call->rule.path % 8] = task->mm->env_end;
	}
	return call_named_path(turn, call, thread->path);
}

static __always_inline __u64 path_at_exit(__u64 turn, const struct task_struct *task,
					  const struct call *call, long result)
{
	__u64 files = (__u64)KERNEL(task, files), fs = (__u64)KERNEL(task, fs), path;
	__u8 kind = call->rule.kind;
	struct file *file;
	int fd = result;

	if (kind == CALL_MAKE_PIPE)
		return result < 0 ? TEXT_NONE : TEXT_PIPE;
	if (kind == CALL_BIND || kind == CALL_CONNECT) {
		fd = call->arguments[1];
		file = file_of_fd((void *)files, fd);
		if (result < 0 && kind == CALL_CONNECT && file && file_magic(file) == SOCKFS_MAGIC)
			return socket_id_of_address(turn, (__u64)file, call->arguments[2],
						    call->arguments[3]);
		return path_of_fd(turn, files, fs, fd, false);
	}
	if (result >= 0) {
		if (kind == CALL_MAKE_PAIR)
			fd = user_word(call_argument(call, call->rule.detail));
		path = path_of_fd(turn, files, fs, fd, false);
		/* Unless another thread has closed it already. */
		if (path != TEXT_BADFD)
			return path;
	}
	return call->rule.path ? call_named_path(turn, call, TEXT_NONE) : TEXT_NONE;
}

static __always_inline bool is_named_at_exit(const struct call_rule *rule)
{
	const __u32 kinds = 1 << CALL_OPEN | 1 << CALL_OPEN_HOW | 1 << CALL_CREAT |
			    1 << CALL_MAKE_FD | 1 << CALL_MAKE_PIPE | 1 << CALL_MAKE_PAIR |
			    1 << CALL_BIND | 1 << CALL_CONNECT;

	return kinds >> (rule->kind % 32) & 1;
}

static __always_inline bool reads_from_pipe(const struct task_struct *task, const struct call *call)
{
	struct file *file = file_of_fd(KERNEL(task, files), call->arguments[1]);

	return !(KERNEL(file, f_mode) & FMODE_WRITE);
}

/* Completes the row of any call that is more than a plain use of its path. */
__noinline int outcome_refine(__u64 turn, struct thread *thread, struct io_row *row, long result)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	const struct call *call;
	__u64 detail;

	if (!thread || !row)
		return 0;
	call = &thread->call;
	if (thread->naming == NAMED_AT_EXIT)
		row->path = path_at_exit(turn, task, call, result);
	else if (thread->naming == NAMED_IN_PART)
		row->path = finish_naming(turn, task, thread, result);

	detail = call_argument(call, call->rule.detail);
	if (call->rule.moves == MOVES_IN && detail & MSG_PEEK)
		row->sums.bytes = 0;
	switch (call->rule.kind) {
	case CALL_OPEN:
	case CALL_FCNTL:
		row->flags = detail;
		break;
	case CALL_OPEN_HOW:
		row->flags = user_word(detail);
		break;
	case CALL_CREAT:
		row->flags = CREAT_FLAGS;
		break;
	case CALL_MESSAGES:
		row->sums.bytes = bytes_of_messages(call, row->sums.bytes);
		break;
	case CALL_VMSPLICE:
		if (reads_from_pipe(task, call))
			row->head.kind = IO_READ;
		break;
	}
	return 0;
}
