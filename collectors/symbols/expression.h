/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/symbols/cfi.h"

/* The DWARF expressions of call frame information, which libdw decodes but does not evaluate. */

struct expression_input {
	const struct registers *registers;
	const struct stack_copy *stack;
	uint64_t cfa;
};

struct expression_result {
	uint64_t value;
	bool is_address; /* of the value that is wanted */
};

/* False if it is malformed, or needs a register or memory that is not there. */
bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct expression_input *input,
			 struct expression_result *result);
