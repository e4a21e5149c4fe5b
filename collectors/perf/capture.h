/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/perf/stack.h"
#include "collectors/symbols/walker.h"

/* A sample as the unwinder takes it. It points into itself and into the record. */
struct perf_capture {
	struct stack_sample sample;
	struct registers registers;
	uint64_t chain[STACK_DEPTH_MAX];
};

void perf_capture_fill(struct perf_capture *capture, const struct perf_sample *sample,
		       enum perf_stack_parts parts);
