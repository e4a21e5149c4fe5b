/* SPDX-License-Identifier: MIT */
#pragma once

#include <regex.h>

#include "base/buffer.h"
#include "base/why.h"

/*
 * A POSIX extended regex that a user typed, on glibc's engine, with limits on what that may cost.
 * regcomp() copies a repeated operand and takes exponential time on loops that can match nothing,
 * so such patterns are refused. regexec() keeps every state that it has met, so it is made to
 * forget them now and then, and to give up when it falls far behind the text.
 */
struct pattern {
	const char *source; /* borrowed */
	bool compiled;	    /* else it is plain text */
	regex_t regex;
	uint64_t bytes;		/* searched so far */
	uint64_t checked_bytes; /* when the clock was last read */
	uint64_t started_ns;	/* this thread's CPU time */
	uint64_t compiled_ns;
	int err; /* sticks, and nothing matches from then on */
};

/* -ENOENT, with what is valid, for one that is wrong or too costly. */
int pattern_init(struct pattern *pattern, const char *source, struct why *why);
/* All zeros is fine too. */
void pattern_deinit(struct pattern *pattern);

/* text must have a NUL somewhere after it. */
bool pattern_matches(struct pattern *pattern, struct text text);
/* Appends text with a '*' in the place of each match that is not empty. */
void pattern_mask(struct pattern *pattern, struct text text, struct buffer *out);
/* Whether all answers so far were right: 0, -ENOMEM or -ENOENT. */
int pattern_check(const struct pattern *pattern, struct why *why);
