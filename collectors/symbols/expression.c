/* SPDX-License-Identifier: MIT */
#include "collectors/symbols/expression.h"

#include <dwarf.h>

#define DEPTH_MAX 16
#define STEPS_MAX 256
#define BRANCH_SIZE 3

struct machine {
	const struct expression_input *input;
	uint64_t values[DEPTH_MAX];
	size_t depth;
	bool is_value;
	bool failed;
};

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == DEPTH_MAX)
		machine->failed = true;
	else
		machine->values[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, uint64_t below_top)
{
	if (below_top < machine->depth)
		return machine->values[machine->depth - 1 - below_top];
	machine->failed = true;
	return 0;
}

static uint64_t pop(struct machine *machine)
{
	uint64_t value = peek(machine, 0);

	machine->depth -= machine->depth > 0;
	return value;
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	if (registers_know(machine->input->registers, number))
		push(machine, machine->input->registers->values[number] + offset);
	else
		machine->failed = true;
}

static void dereference(struct machine *machine, uint64_t size)
{
	uint64_t value;

	if (size <= sizeof(value) && stack_read(machine->input->stack, pop(machine), size, &value))
		push(machine, value);
	else
		machine->failed = true;
}

static uint64_t combine(struct machine *machine, unsigned atom)
{
	uint64_t b = pop(machine);
	uint64_t a = pop(machine);

	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (int64_t)a >> (b < 64 ? b : 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		machine->failed = true;
		return 0;
	}
}

static void swap(struct machine *machine)
{
	uint64_t top = pop(machine);
	uint64_t second = pop(machine);

	push(machine, top);
	push(machine, second);
}

static void execute(struct machine *machine, const Dwarf_Op *op)
{
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(machine, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(machine, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(machine, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(machine, op->number, op->number2);
	case DW_OP_regx:
		machine->is_value = true;
		return push_register(machine, op->number, 0);
	case DW_OP_call_frame_cfa:
		return push(machine, machine->input->cfa);
	case DW_OP_stack_value:
		machine->is_value = true;
		return;
	case DW_OP_deref:
		return dereference(machine, sizeof(uint64_t));
	case DW_OP_deref_size:
		return dereference(machine, op->number);
	case DW_OP_plus_uconst:
		return push(machine, pop(machine) + op->number);
	case DW_OP_neg:
		return push(machine, -pop(machine));
	case DW_OP_not:
		return push(machine, ~pop(machine));
	case DW_OP_dup:
		return push(machine, peek(machine, 0));
	case DW_OP_over:
		return push(machine, peek(machine, 1));
	case DW_OP_pick:
		return push(machine, peek(machine, op->number));
	case DW_OP_swap:
		return swap(machine);
	case DW_OP_drop:
		pop(machine);
		return;
	case DW_OP_nop:
		return;
	default:
		return push(machine, combine(machine, op->atom));
	}
}

/* The index of the operation that a branch leads to. */
static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
	uint64_t offset = branch->offset + BRANCH_SIZE + (uint64_t)(int16_t)branch->number;
	size_t index = 0;

	/* The CFA that libdw puts first has no offset of its own. */
	while (index < count &&
	       (ops[index].offset < offset || ops[index].atom == DW_OP_call_frame_cfa))
		index++;
	return index;
}

bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct expression_input *input,
			 struct expression_result *result)
{
	struct machine machine = { .input = input };

	for (size_t next = 0, steps = 0; next < count && !machine.failed; steps++) {
		const Dwarf_Op *op = &ops[next++];

		if (steps == STEPS_MAX)
			return false;
		if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
			execute(&machine, op);
		else if (op->atom == DW_OP_skip || pop(&machine))
			next = branch_target(ops, count, op);
	}
	result->value = pop(&machine);
	result->is_address = !machine.is_value;
	return !machine.failed;
}
