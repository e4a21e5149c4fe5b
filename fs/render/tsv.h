/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"

/* Appends a text cell: escaped as a frame is, and so that no spreadsheet takes it for a formula. */
void tsv_add_cell(struct buffer *out, struct text text);

/* Does the second half of that to the escaped cell that runs from start to the end of out. */
void tsv_defuse(struct buffer *out, size_t start);
