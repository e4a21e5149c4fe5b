/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"
#include "collectors/events/events.h"

/*
 * The root of a tracefs, or -errno: the machine's if it has one mounted, else one that is attached
 * nowhere and goes with the descriptor.
 */
int tracefs_open(struct why *why);

/*
 * Makes spec sample each hit of a tracepoint, with its raw data. name is "SYSTEM:NAME", and is
 * borrowed. format gets the text for collectors/perf/tracepoint.h. -EOPNOTSUPP if there is none.
 */
int tracefs_describe(int tracefs, const char *name, struct event_spec *spec, struct buffer *format,
		     struct why *why);
