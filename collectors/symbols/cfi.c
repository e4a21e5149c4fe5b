/* SPDX-License-Identifier: MIT */
#include "collectors/symbols/cfi.h"

#include <dwarf.h>

#include "collectors/symbols/expression.h"

#define RED_ZONE 128

static const uint8_t rule_registers[RULE_REGISTERS] = {
	3, REGISTER_FP, 12, 13, 14, 15, REGISTER_IP
};
#define PRESERVED (1U << 3 | 1U << REGISTER_FP | 0xfU << 12)

/* libdw spells DW_CFA_offset as the CFA and, unless it is 0, a constant to add. */
static bool is_short_offset(const Dwarf_Op *ops, size_t count)
{
	return count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
	       ops[1].atom == DW_OP_plus_uconst && ops[1].number &&
	       (int64_t)ops[1].number == (int16_t)ops[1].number;
}

struct rule cfi_rule(Dwarf_Frame *frame)
{
	struct rule rule = { .kind = RULE_PLAIN };
	Dwarf_Op room[3];
	Dwarf_Op *ops;
	size_t count;
	bool signal;

	if (dwarf_frame_info(frame, NULL, NULL, &signal) != REGISTER_IP ||
	    dwarf_frame_cfa(frame, &ops, &count) < 0 || !count)
		return (struct rule){ .kind = RULE_NONE };
	if (signal)
		return (struct rule){ .kind = RULE_SIGNAL };
	if (count == 1 && ops->atom == DW_OP_bregx && ops->number < REGISTER_COUNT &&
	    (int64_t)ops->number2 == (int32_t)ops->number2) {
		rule.cfa_register = ops->number;
		rule.cfa_offset = (int32_t)ops->number2;
	} else {
		rule.kind = RULE_GENERAL;
	}
	for (unsigned i = 0; i < RULE_REGISTERS; i++) {
		if (dwarf_frame_register(frame, rule_registers[i], room, &ops, &count) < 0)
			return (struct rule){ .kind = RULE_NONE };
		/* libdw's defaults call %rbx undefined, so no rule means "in place" for all. */
		if (!count && rule_registers[i] == REGISTER_IP)
			rule.kind = RULE_OUTERMOST;
		else if (is_short_offset(ops, count))
			rule.saved[i] = (int16_t)ops[1].number;
		else if (count)
			rule.kind = RULE_GENERAL;
	}
	return rule;
}

struct rule rule_after_pushes(int words)
{
	const int16_t word = sizeof(uint64_t);

	return (struct rule){ (words + 1) * word, .saved[RULE_REGISTERS - 1] = -word,
			      .cfa_register = REGISTER_SP, .kind = RULE_PLAIN };
}

/*
 * An epilogue's rules still name the slots that it has popped. Those lie below the copy, and their
 * registers are back in place.
 */
static void restore(struct registers *caller, unsigned number, const struct stack_copy *stack,
		    uint64_t slot)
{
	uint64_t value;

	if (stack_read(stack, slot, sizeof(value), &value))
		registers_set(caller, number, value);
	else if (stack->start - slot > RED_ZONE)
		caller->known &= ~(1U << number);
}

bool rule_step(const struct rule *rule, const struct stack_copy *stack, struct registers *registers)
{
	uint64_t cfa = registers->values[rule->cfa_register] + (uint64_t)rule->cfa_offset;

	if (!registers_know(registers, rule->cfa_register))
		return false;
	registers->known &= PRESERVED;
	for (unsigned i = 0; i < RULE_REGISTERS; i++)
		if (rule->saved[i])
			restore(registers, rule_registers[i], stack,
				cfa + (uint64_t)rule->saved[i]);
	registers_set(registers, REGISTER_SP, cfa);
	return registers_know(registers, REGISTER_IP);
}

bool cfi_step(Dwarf_Frame *frame, const struct stack_copy *stack, struct registers *registers)
{
	struct expression_input input = { registers, stack };
	struct registers caller = *registers;
	struct expression_result result;
	Dwarf_Op room[3];
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) < 0 ||
	    !expression_evaluate(ops, count, &input, &result))
		return false;
	input.cfa = result.value;
	caller.known &= PRESERVED;
	registers_set(&caller, REGISTER_SP, input.cfa);
	for (unsigned number = 0; number < REGISTER_COUNT; number++) {
		if (dwarf_frame_register(frame, (int)number, room, &ops, &count) < 0 || !count)
			continue;
		if (!expression_evaluate(ops, count, &input, &result))
			caller.known &= ~(1U << number);
		else if (result.is_address)
			restore(&caller, number, stack, result.value);
		else
			registers_set(&caller, number, result.value);
	}
	*registers = caller;
	return registers_know(registers, REGISTER_IP) && registers_know(registers, REGISTER_SP);
}
