/* SPDX-License-Identifier: MIT */
#pragma once

#include "trie/sheet.h"

/* Sums, for each function, the rows that have it anywhere in their stack. */
struct inclusive {
	const struct sheet *sheet;
	unsigned column;
	/*
	 * By node: whether a row's stack passes through it, and no frame above it has its name.
	 * Each row of a function lies below exactly one such node, however deep the recursion.
	 */
	bool *outermost;
	uint64_t *sums; /* by node: the rows at or below it, after inclusive_sum() */
};

int inclusive_init(struct inclusive *inclusive, const struct sheet *sheet, unsigned column);
void inclusive_deinit(struct inclusive *inclusive);
/* The root gets only the rows with an empty stack, and counts as a frame FRAME_NONE. */
void inclusive_sum(struct inclusive *inclusive, unsigned metric);
