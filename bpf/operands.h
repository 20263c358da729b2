/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reading a step's operands out of the target, as numbers or as names. */
#ifndef GCBPF_BPF_OPERANDS_H
#define GCBPF_BPF_OPERANDS_H

#include "rows.h"

VERIFIED_ONCE u64 operands_load(struct thread *thread, const struct operand *operand, u64 value)
{
	if (!thread || !operand)
		return 0;
	for (u32 load = 1; load <= OPERAND_LOADS && load <= operand->loads; load++) {
		u64 size = operand->size < 0 ? -operand->size : operand->size;
		u64 word = 0;

		if (load < operand->loads)
			size = sizeof(word);
		if (bpf_probe_read_user(&word, state_index(size - 1, 8) + 1, (void *)value))
			thread->unreadable = true;
		value = word;
		if (load < OPERAND_LOADS && load < operand->loads)
			value += operand->then[load - 1];
	}
	return value;
}

static __always_inline u64 operands_start(const struct thread *thread,
					  const struct operand *operand)
{
	u64 value = thread->slots[state_index(operand->base, SLOTS)] + operand->offset;

	if (operand->scale)
		value += thread->slots[state_index(operand->index, SLOTS)] * operand->scale;
	return value;
}

/* To `size` bytes, which are signed if it is negative. */
static __always_inline u64 operands_cut(s8 size, u64 value)
{
	u64 spare_bits;

	if (size < 0) {
		spare_bits = (64 + size * 8) & 63;
		return (s64)(value << spare_bits) >> spare_bits;
	}
	spare_bits = (64 - size * 8) & 63;
	return value << spare_bits >> spare_bits;
}

/* Sets thread->unreadable if it fails. An absent operand is 0. */
VERIFIED_ONCE u64 operands_number(struct thread *thread, const struct operand *operand)
{
	u64 value;

	if (!thread || !operand)
		return 0;
	if (operand->form < FORM_NUMBER) {
		thread->unreadable |= operand->form == FORM_UNREADABLE;
		return 0;
	}
	value = operands_start(thread, operand);
	if (operand->loads)
		value = operands_load(thread, operand, value);
	return operands_cut(operand->size, value);
}

static __always_inline u64 operands_static_name(const struct thread *thread, u64 value)
{
	const u64 address = value - thread->slots[SLOT_BIAS];

	if (!value || address < thread->code.static_begin || address >= thread->code.static_end)
		return NAME_UNKNOWN;
	return (u64)NAME_STATIC << NAME_KIND_SHIFT | (u64)thread->code.file << NAME_FILE_SHIFT |
	       address;
}

/* NAME_UNKNOWN unless it is a label, or a string in a read-only part of the hooked file. */
static __always_inline u64 operands_constant_name(const struct thread *thread,
						  const struct operand *operand, u64 value)
{
	if (operand->form == FORM_LABEL)
		return (u64)NAME_LABEL << NAME_KIND_SHIFT |
		       (u64)thread->code.file << NAME_FILE_SHIFT |
		       (u64)operand->label << NAME_LABEL_SHIFT | (u32)value;
	return operands_static_name(thread, value);
}

VERIFIED_ONCE u64 operands_hash_string(struct thread *thread, u64 address)
{
	u64 text[NAME_SIZE / sizeof(u64)] = {};
	u64 name = 0;
	union row *row;

	if (!thread || bpf_probe_read_user_str(text, sizeof(text), (void *)address) <= 0)
		return NAME_UNKNOWN;
	for (u32 word = 0; word < NAME_SIZE / sizeof(u64) && text[word]; word++)
		name = state_mix(name, text[word]);
	name = rows_what(name | (u64)NAME_HASHED << NAME_KIND_SHIFT, ROW_NAME);
	row = rows_get(thread, name, false);
	if (!row)
		return NAME_OTHER;
	__builtin_memcpy(row, text, sizeof(text));
	return name;
}

/* The name that is the C string at an address. */
static __always_inline u64 operands_string(struct thread *thread, u64 address)
{
	const u64 name = operands_static_name(thread, address);

	return name == NAME_UNKNOWN && address ? operands_hash_string(thread, address) : name;
}

VERIFIED_ONCE u64 operands_name(struct thread *thread, const struct operand *operand)
{
	u64 value;

	if (!thread || !operand || operand->form < FORM_NUMBER)
		return NAME_UNKNOWN;
	thread->unreadable = false;
	value = operands_number(thread, operand);
	if (thread->unreadable)
		return NAME_UNKNOWN;
	return operand->form == FORM_LABEL ? operands_constant_name(thread, operand, value)
					   : operands_string(thread, value);
}

#endif
