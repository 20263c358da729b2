/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Marks, named values, and single objects. */
#ifndef GCBPF_BPF_VALUES_H
#define GCBPF_BPF_VALUES_H

#include "operands.h"

VERIFIED_ONCE int values_read_strings(struct raw_value *value, u64 address)
{
	for (u32 i = 0; value && i < VALUE_STRINGS && i < value->length; i++) {
		void *string;

		if (bpf_probe_read_user(&string, sizeof(string), (void **)address + i) ||
		    bpf_probe_read_user_str(value->data.strings[i], sizeof(value->data.strings[i]),
					    string) < 0)
			return -1;
	}
	return 0;
}

VERIFIED_ONCE int values_read(struct thread *thread, const struct step *step,
			      struct raw_value *value)
{
	u64 operand, size;
	long result = 0;

	if (!thread || !step || !value)
		return 0;
	thread->unreadable = false;
	operand = operands_number(thread, &step->b);
	value->length = operands_number(thread, &step->c);
	value->kind = step->type;
	value->is_array = step->c.form != FORM_ABSENT;
	if (!value->is_array && value->kind == VALUE_STRING) {
		result = bpf_probe_read_user_str(value->data.string, VALUE_BYTES, (void *)operand);
	} else if (!value->is_array) {
		value->data.numbers[0] = operand;
	} else if (value->kind == VALUE_STRING) {
		result = values_read_strings(value, operand);
	} else if (value->length) {
		size = value->length < VALUE_NUMBERS ? value->length : VALUE_NUMBERS;
		if (value->kind != VALUE_BOOL)
			size *= sizeof(u64);
		result = bpf_probe_read_user(&value->data, state_index(size - 1, VALUE_BYTES) + 1,
					     (void *)operand);
	}
	value->unreadable = thread->unreadable || result < 0;
	return 0;
}

VERIFIED_ONCE int values_note(struct thread *thread, const struct step *step)
{
	struct value_message *message;
	union row *row;
	u64 name, wake;

	if (!thread || !step)
		return 0;
	name = operands_name(thread, &step->a);
	row = rows_get_named(thread, &name, 0, ROW_VALUE);
	if (row) {
		__sync_fetch_and_add(&row->value.count, 1);
		row->value.last.name = name;
		values_read(thread, step, &row->value.last);
	}
	if (!(settings.streams & STREAM_VALUES))
		return 0;
	wake = send_wake_flag(sizeof(*message));
	message = bpf_ringbuf_reserve(&events, sizeof(*message), 0);
	if (!message) {
		state_count_lost();
		return 0;
	}
	message->head = send_head(thread, MESSAGE_VALUE);
	message->value.name = name;
	values_read(thread, step, &message->value);
	bpf_ringbuf_submit(message, wake);
	return 0;
}

VERIFIED_ONCE int values_object(struct thread *thread, const struct step *step)
{
	struct object_message message;

	if (!thread || !step)
		return 0;
	__builtin_memset(&message, 0, sizeof(message));
	message.head = send_head(thread, MESSAGE_OBJECT);
	message.address = operands_number(thread, &step->a);
	message.bytes = operands_number(thread, &step->b);
	message.operation = step->type;
	send_event(&message, sizeof(message));
	return 0;
}

#endif
