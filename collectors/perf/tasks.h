/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/perf/record.h"
#include "collectors/task.h"

struct address_space;

/*
 * The processes and threads that a stream of records describes, as of the last one applied: their
 * names, cgroups and address spaces. It is bounded: a task goes soon after its exit. One thread at
 * a time. events_tasks() and struct perf_recording each have one.
 */
struct perf_tasks;

/* Never fails: what is not known is FRAME_UNKNOWN. The texts last until the next record. */
void perf_tasks_describe(struct perf_tasks *tasks, const struct perf_sample *sample,
			 struct task *task);

/* Borrowed until the next record. NULL for a process that is not known. */
struct address_space *perf_tasks_space(struct perf_tasks *tasks, pid_t pid);
