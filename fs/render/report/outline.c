/* SPDX-License-Identifier: MIT */
#include "fs/render/report/outline.h"

#include "base/array.h"

/* clang-format off */
#define SNAPSHOTS_TOPIC { "Snapshots", "snapshot", SLICE_WORK, 4 }

static const struct outline locks = {
	"Lock waits", "kind,lock,function", "duration",
	.idlings = { "kind=cond,sem,join" },
	.topics = {
		{ "Contended locks", "kind,lock", SLICE_WORK, 8, .leading = true,
		  .percentiles = true, { "duration", "count" } },
		{ "Who waited for them", "lock,stack", SLICE_WORK, 6, .metrics = { "duration", "count" } },
		{ "Who ended the wait", "lock,waker", SLICE_WORK, 6, .metrics = { "duration", "count" } },
		{ "Processes", "process", SLICE_WORK, 4, .metrics = { "duration", "count" } },
		SNAPSHOTS_TOPIC,
		{ "Idle, not contention", "kind,lock", SLICE_IDLE, 4, .leading = true,
		  .metrics = { "duration", "count" } },
	},
	.readings = {
		{ SLICE_WORK, "by-lock/", "waiters" },
		{ SLICE_WORK, "by=lock,waker/", "holders" },
	},
};

static const struct outline offcpu = {
	"Off-CPU time", "state,stack,syscall,path", "duration",
	.idlings = { "state=futex,sleep" },
	.topics = {
		{ "Held up", "state,stack", SLICE_WORK, 8, .leading = true,
		  .metrics = { "duration", "count" } },
		{ "Held up in calls", "state,syscall,path", SLICE_WORK, 6, .percentiles = true,
		  { "duration", "count" } },
		{ "Processes held up", "process", SLICE_WORK, 4, .metrics = { "duration", "count" } },
		SNAPSHOTS_TOPIC,
		{ "Asleep", "state,syscall,stack", SLICE_IDLE, 6, .leading = true,
		  .metrics = { "duration", "count" } },
	},
	.readings = {
		{ SLICE_WORK, "by-stack/", "whole stacks" },
		{ SLICE_ALL, "by=state/", "every wait" },
	},
};

static const struct outline io = {
	"I/O", "path,syscall,errno,type", "duration",
	.idlings = { "type=pipe,socket,tty,anon", "path=" FRAME_NONE },
	.topics = {
		{ "Busiest files", "path", SLICE_WORK, 8, .leading = true,
		  .metrics = { "duration", "count", "bytes" } },
		{ "Syscalls on files", "syscall", SLICE_WORK, 6, .percentiles = true,
		  { "duration", "count" } },
		{ "Processes", "process", SLICE_WORK, 4,
		  .metrics = { "duration", "count", "bytes", "errors" } },
		SNAPSHOTS_TOPIC,
		{ "Errors", "errno,syscall,path", SLICE_ALL, 4, .metrics = { "errors" } },
		{ "Pipes, sockets, terminals and events", "process,syscall,path", SLICE_IDLE, 4,
		  .leading = true, .percentiles = true, { "duration", "count" } },
		{ "Calls on no file", "process,syscall", SLICE_IDLE + 1, 3, .percentiles = true,
		  { "duration", "count" } },
	},
	.readings = {
		{ SLICE_WORK, "by-path/", "more files" },
		{ SLICE_ALL, "slower=10ms/by-process/", "slow calls" },
		{ SLICE_ALL, "by=errno,path/errors.txt", "failed calls" },
	},
};

static const struct outline threads = {
	"Thread time", "state,process,comm,tid", "duration",
	.topics = {
		{ "States", "state", SLICE_ALL, 8, .leading = true },
		{ "Processes", "process,state", SLICE_ALL, 12 },
		{ "Threads", "comm,tid,state", SLICE_ALL, 12 },
		SNAPSHOTS_TOPIC,
	},
	.readings = {
		{ SLICE_ALL, "speedup.txt", "scaling" },
		{ SLICE_ALL, "by-thread/", "each thread" },
	},
};

static const struct outline stacks = {
	NULL, "stack,function",
	.topics = {
		{ "Functions", "function", SLICE_ALL, 15, .leading = true },
		{ "Stacks", "stack", SLICE_ALL, 6 },
		{ "Modules", "module", SLICE_ALL, 5 },
		{ "Processes", "process", SLICE_ALL, 5 },
		SNAPSHOTS_TOPIC,
	},
	.readings = {
		{ SLICE_ALL, "by=function/", "more functions" },
		{ SLICE_ALL, "by=stack/", "whole stacks" },
	},
};

/* A topic without fields takes those of the first view. */
static const struct outline any = {
	.topics = { { "Rows", NULL, SLICE_ALL, 24, .leading = true }, SNAPSHOTS_TOPIC },
};
/* clang-format on */

const struct outline *outline_for(const struct schema *schema)
{
	static const struct outline *const outlines[] = { &locks, &offcpu, &io, &threads, &stacks };
	struct field_list fields;

	for (size_t i = 0; i < ARRAY_SIZE(outlines); i++) {
		const struct outline *outline = outlines[i];

		if (schema_parse_fields(schema, outline->fields, &fields, NULL) == 0 &&
		    (!outline->metric || schema_find_metric(schema, outline->metric, NULL) >= 0))
			return outline;
	}
	return &any;
}
