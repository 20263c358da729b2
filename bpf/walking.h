/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Runs the walks of include/walk.h. */
#ifndef GCBPF_BPF_WALKING_H
#define GCBPF_BPF_WALKING_H

#include "identity.h"
#include "operands.h"

/*
 * A read of the target costs ten ops, whatever its size, and a walk's fields lie close together. So
 * it reads whole blocks, and keeps them until it ends.
 */
#define BLOCK_BYTES 128
#define BLOCKS 32
/* Returns are dear under the mitigations for speculation, and each op in a call takes verifying. */
#define OPS_PER_CALL 8

struct past_span {
	u64 name, start_ns, end_ns;
};

/* What a walk has found for past.h, and how far that is with it. */
struct past {
	u32 count, next, open;
	u64 at_ns, name;
	u64 ends_ns[SPAN_DEPTH + 1]; /* of the hit, and then of each open span */
	struct past_span spans[WALK_PAST_SPANS];
};

/* The thread's, since a probe can be preempted on its CPU. */
struct walk {
	u64 began_ns;
	u64 registers[WALK_REGISTERS];
	u64 hash;
	u64 digested[WALK_DIGEST_BYTES / sizeof(u64) + 1];
	u32 next, described_at; /* ops; the second is 0 outside a description */
	bool sends, is_cancelled, has_lost;
	struct raw_origin origin;
	struct frame_message frame;
	struct stack_message stack;
	u64 block_addresses[BLOCKS]; /* each plus one, or 0 */
	u8 blocks[BLOCKS * BLOCK_BYTES + sizeof(u64)];
	u64 text[WALK_COUNTED_BYTES / sizeof(u64)];
};

TASK_STORAGE(walks, struct walk);
TASK_STORAGE(pasts, struct past); /* apart, since some kernels give a probe no more than 8 KB */
SIZED_MAP(sent_ids, BPF_MAP_TYPE_LRU_HASH, u64, bool);

static __always_inline bool walking_was_sent(u64 id)
{
	return bpf_map_lookup_elem(&sent_ids, &id);
}

static __always_inline void walking_send(struct walk *walk, void *message, u64 size, u64 id,
					 u64 wake)
{
	const bool yes = true;

	if (walk->has_lost || bpf_ringbuf_output(&events, message, size, wake))
		walk->has_lost = true;
	else
		bpf_map_update_elem(&sent_ids, &id, &yes, BPF_ANY);
}

static __always_inline int walking_send_field(struct walk *walk, u64 value, u64 size,
					      const u64 room)
{
	const u64 wake = send_wake_flag(sizeof(struct field_message) + room);
	struct field_message *field = bpf_ringbuf_reserve(&events, sizeof(*field) + room, 0);

	if (!field) {
		walk->has_lost = true;
		return 0;
	}
	field->head = walk->frame.head;
	field->head.kind = MESSAGE_FIELD;
	field->index = walk->frame.fields++;
	field->value = value;
	field->size = size;
	field->is_unread = size && bpf_probe_read_user(field->bytes, state_index(size, room + 1),
						       (void *)value);
	bpf_ringbuf_submit(field, wake);
	return 0;
}

VERIFIED_ONCE int walking_field(struct walk *walk, u64 value, u64 size)
{
	if (!walk)
		return 0;
	if (walk->frame.fields >= WALK_FIELDS) {
		walk->frame.is_incomplete = true;
		return 0;
	}
	if (size <= 64)
		return walking_send_field(walk, value, size, 64);
	if (size <= 512)
		return walking_send_field(walk, value, size, 512);
	return walking_send_field(walk, value, size < WALK_FIELD_BYTES ? size : WALK_FIELD_BYTES,
				  WALK_FIELD_BYTES);
}

/* Returns whether the walk goes on, as the next three do. */
static __always_inline bool walking_push(struct walk *walk, u64 id)
{
	if (walk->stack.depth >= WALK_FRAMES) {
		walk->stack.is_cut = true;
		return false;
	}
	walk->stack.frames[state_index(walk->stack.depth++, WALK_FRAMES)] = id;
	walk->hash = state_mix(walk->hash, id);
	return true;
}

static __always_inline bool walking_end_description(struct walk *walk)
{
	walking_send(walk, &walk->frame, sizeof(walk->frame), walk->frame.id,
		     send_wake_flag(sizeof(walk->frame)));
	walk->next = walk->described_at;
	walk->described_at = 0;
	walk->frame.words[2] = walk->frame.words[3] = 0;
	return true;
}

static __always_inline bool walking_frame(struct walk *walk, u64 a, u64 b, u16 described_at)
{
	u64 *words = walk->frame.words;
	u64 id = state_mix(state_mix(walk->frame.head.process, a), b);

	if (words[2] | words[3])
		id = state_mix(state_mix(id, words[2]), words[3]);
	if (!walking_push(walk, id))
		return false;
	if (!walk->sends || walking_was_sent(id)) {
		words[2] = words[3] = 0;
		walk->next = described_at;
		return true;
	}
	words[0] = a;
	words[1] = b;
	walk->frame.id = id;
	walk->frame.fields = 0;
	walk->frame.is_incomplete = false;
	walk->described_at = described_at;
	return true;
}

VERIFIED_ONCE s64 walking_count_newlines(struct walk *walk, u64 address, u64 size, bool is_wide)
{
	const u64 ones = is_wide ? 0x0001000100010001ULL : 0x0101010101010101ULL;
	const u64 low = ones * (is_wide ? 0x7fff : 0x7f), top = is_wide ? 15 : 7;
	u64 counts = 0;

	if (!walk)
		return -1;
	__builtin_memset(walk->text, 0, sizeof(walk->text));
	if (bpf_probe_read_user(walk->text, state_index(size, sizeof(walk->text) + 1),
				(void *)address))
		return -1;
	for (u32 i = 0; i < sizeof(walk->text) / sizeof(u64); i++) {
		const u64 others = walk->text[i] ^ ones * '\n';

		counts += ~(((others & low) + low) | others | low) >> top;
	}
	if (!is_wide)
		counts = (counts & 0x00ff00ff00ff00ffULL) + (counts >> 8 & 0x00ff00ff00ff00ffULL);
	return (s64)(counts * 0x0001000100010001ULL >> 48);
}

/* Only the first `size` bytes of `word` count. */
static __always_inline bool walking_read(struct walk *walk, u64 address, u64 size, u64 *word)
{
	const u64 within = address % BLOCK_BYTES, start = address - within;
	const u64 block = state_index(start * 0x9e3779b97f4a7c15ULL >> 59, BLOCKS);
	u8 *bytes = &walk->blocks[block * BLOCK_BYTES];

	if (within + size > BLOCK_BYTES)
		return !bpf_probe_read_user(word, state_index(size - 1, 8) + 1, (void *)address);
	if (walk->block_addresses[block] != start + 1) {
		walk->block_addresses[block] = 0;
		if (bpf_probe_read_user(bytes, BLOCK_BYTES, (void *)start))
			return false;
		walk->block_addresses[block] = start + 1;
	}
	*word = ((const struct { u64 word; } __attribute__((packed, may_alias)) *)(bytes + within))
			->word;
	return true;
}

/* Of up to 8 bytes. */
static __always_inline bool walking_load_varint(struct walk *walk, const struct walk_op *op, u64 a)
{
	u64 bytes = 0, value = 0, length = 0;

	if (!walking_read(walk, a, sizeof(bytes), &bytes))
		return false;
	do
		value |= (bytes >> length * 8 & 0x7f) << length * 7;
	while ((bytes >> length++ * 8 & 0x80) && length < sizeof(bytes));
	walk->registers[op->a] += length;
	walk->registers[op->result] = value;
	return true;
}

static __always_inline u64 walking_code_version(const struct frame_message *frame)
{
	const struct process *process = state_process();

	return state_mix(state_mix(frame->file, frame->bias), process ? process->loads : 0);
}

static __always_inline bool walking_past_span(struct walk *walk, u64 name)
{
	struct past *past = bpf_task_storage_get(&pasts, bpf_get_current_task_btf(), NULL, 0);

	if (!past || past->count >= WALK_PAST_SPANS) {
		state_count_lost();
		return true;
	}
	past->spans[state_index(past->count++, WALK_PAST_SPANS)] =
		(struct past_span){name, walk->frame.words[2], walk->frame.words[3]};
	return true;
}

/* The ops that are not arithmetic, jumps or loads that succeed. */
VERIFIED_ONCE int walking_report(struct walk *walk, const struct walk_op *op, u64 a, u64 b)
{
	if (!walk || !op)
		return false;
	switch (op->code) {
	case WALK_NUMBER:
	case WALK_BYTES:
		walking_field(walk, a, b);
		return true;
	case WALK_COUNT_NEWLINES:
		walk->registers[op->result] = walking_count_newlines(walk, a, b, op->size == 2);
		return true;
	case WALK_CODE_VERSION:
		walk->registers[op->result] = walking_code_version(&walk->frame);
		return true;
	case WALK_CUT:
		walk->stack.is_cut = true;
		return false;
	case WALK_LOAD_VARINT:
		if (walking_load_varint(walk, op, a))
			return true;
		__attribute__((fallthrough));
	case WALK_LOAD:
		if (!walk->described_at) {
			walking_push(walk, FRAME_UNKNOWN);
			return false;
		}
		walk->frame.is_incomplete = true;
		__attribute__((fallthrough));
	case WALK_DESCRIBED:
		return walking_end_description(walk);
	case WALK_UNKNOWN_FRAME:
		return walking_push(walk, FRAME_UNKNOWN);
	case WALK_SET_EXPLICIT:
		walk->origin.is_explicit = a != 0;
		return true;
	case WALK_SET_AMOUNT:
		walk->origin.bytes = a;
		return true;
	case WALK_SET_THREAD:
		__builtin_memset(walk->origin.comm, 0, COMM_SIZE);
		(void)bpf_probe_read_user_str(walk->origin.comm, COMM_SIZE, (void *)a);
		return true;
	case WALK_SET_THREAD_ID:
		identity_name_thread(walk->origin.comm, a);
		return true;
	case WALK_PAST_SPAN:
		return walking_past_span(walk, a);
	case WALK_CANCEL:
		walk->is_cancelled = true;
		return false;
	default:
		return false;
	}
}

static __always_inline bool walking_holds(u8 code, u64 a, u64 b)
{
	const u8 test = (u8)(code - WALK_IF_EQUAL) / 2U;
	const bool is_negated = (u8)(code - WALK_IF_EQUAL) % 2U;

	if (test < 2)
		return (test ? a < b : a == b) != is_negated;
	return (test == 2 ? (s64)a < (s64)b : (a & b) != 0) != is_negated;
}

static __always_inline u64 walking_calculate(u8 code, u64 a, u64 b)
{
	switch (code) {
	case WALK_ADD:
		return a + b;
	case WALK_SUBTRACT:
		return a - b;
	case WALK_MULTIPLY:
		return a * b;
	case WALK_AND:
		return a & b;
	case WALK_OR:
		return a | b;
	case WALK_XOR:
		return a ^ b;
	case WALK_SHIFT_LEFT:
		return a << (b & 63);
	default:
		return a >> (b & 63);
	}
}

static __always_inline u64 walking_parameter(u64 index)
{
	const struct walk_parameters *parameters = bpf_task_storage_get(
		&walk_parameters, bpf_get_current_task_btf()->group_leader, NULL, 0);

	return parameters ? parameters->words[state_index(index, WALK_PARAMETERS)] : 0;
}

/* Bytes that cannot be read count as zeros. */
VERIFIED_ONCE u64 walking_digest(struct walk *walk, u64 address, u64 size)
{
	const u64 taken = size < WALK_DIGEST_BYTES ? size : WALK_DIGEST_BYTES;
	const u64 last = state_index(taken / sizeof(u64), WALK_DIGEST_BYTES / sizeof(u64) + 1);
	u64 hash = size;

	if (!walk)
		return 0;
	walk->digested[last] = 0;
	(void)bpf_probe_read_user(walk->digested, state_index(taken, WALK_DIGEST_BYTES + 1),
				  (void *)(address + size - taken));
	for (u32 i = 0; i <= WALK_DIGEST_BYTES / sizeof(u64) && i <= last; i++) {
		hash = (hash ^ walk->digested[i]) * 0x9e3779b97f4a7c15ULL;
		hash ^= hash >> 29;
	}
	return hash;
}

static __always_inline bool walking_step(struct thread *thread, struct walk *walk)
{
	const union instruction *instruction;
	const struct walk_op *op;
	u64 a, b, *result, word = 0;
	u32 index;

	index = thread->walks_at + walk->next / INSTRUCTION_OPS;
	instruction = bpf_map_lookup_elem(&instructions, &index);
	if (!instruction)
		return false;
	op = &instruction->ops[state_index(walk->next++ % INSTRUCTION_OPS, INSTRUCTION_OPS)];
	a = walk->registers[op->a] + op->a_plus;
	b = walk->registers[op->b] + op->b_plus;
	result = &walk->registers[op->result];
	if (op->code == WALK_LOAD || op->code == WALK_TRY_LOAD) {
		const u64 size = op->size < 0 ? -op->size : op->size;

		if (!walking_read(walk, a + b, size, &word) && op->code == WALK_LOAD)
			return walking_report(walk, op, a, b);
		*result = operands_cut(op->size, word);
	} else if (op->code >= WALK_IF_EQUAL && op->code <= WALK_IF_NO_BIT) {
		if (walking_holds(op->code, a, b))
			walk->next = op->jump;
	} else if (op->code >= WALK_ADD && op->code <= WALK_SHIFT_RIGHT) {
		*result = walking_calculate(op->code, a, b);
	} else if (op->code == WALK_FRAME) {
		return walking_frame(walk, a, b, op->jump);
	} else if (op->code == WALK_MORE_WORDS) {
		walk->frame.words[2] = a;
		walk->frame.words[3] = b;
	} else if (op->code == WALK_DIGEST) {
		*result = walking_digest(walk, a, b);
	} else if (op->code == WALK_SLOT) {
		*result = thread->slots[state_index(a, SLOTS)];
	} else if (op->code == WALK_SET_SLOT) {
		thread->slots[state_index(a, SLOTS)] = b;
		thread->variables_set_ns = thread->now_ns;
	} else if (op->code == WALK_PARAMETER) {
		*result = walking_parameter(a);
	} else {
		return walking_report(walk, op, a, b);
	}
	return true;
}

VERIFIED_ONCE int walking_steps(struct thread *thread, struct walk *walk)
{
	if (!thread || !walk)
		return false;
#pragma nounroll
	for (int i = 0; i < OPS_PER_CALL; i++)
		if (!walking_step(thread, walk))
			return false;
	return true;
}

VERIFIED_ONCE int walking_slice(struct thread *thread, struct walk *walk)
{
	for (int i = 0; i < WALK_SLICE_OPS / OPS_PER_CALL; i++)
		if (!walking_steps(thread, walk))
			return false;
	return true;
}

VERIFIED_ONCE int walking_run(struct thread *thread, struct walk *walk, u32 first, u64 argument)
{
	if (!thread || !walk)
		return 0;
	walk->registers[0] = walk->frame.words[2] = walk->frame.words[3] = 0;
	walk->registers[WALK_ARGUMENT_REGISTER] = argument;
	walk->hash = thread->identity;
	walk->next = first;
	walk->described_at = walk->stack.depth = 0;
	walk->stack.is_cut = walk->is_cancelled = walk->has_lost = false;
	for (int i = 0; i < WALK_SLICES; i++)
		if (!walking_slice(thread, walk))
			return 0;
	walk->stack.is_cut = true;
	return 0;
}

static __always_inline u64 walking_stack_id(const struct walk *walk)
{
	return walk->stack.depth ? (walk->hash + walk->stack.is_cut) | STACK_FIRST_ID : STACK_NONE;
}

/* Leaves the stack's ID in walk->origin. */
static __always_inline void walking_take(struct thread *thread, struct walk *walk,
					 const struct step *step)
{
	const u64 argument = operands_number(thread, &step->a);

	walk->frame.head = send_head(thread, MESSAGE_FRAME);
	walk->frame.file = thread->code.file;
	walk->frame.bias = thread->slots[SLOT_BIAS];
	walk->sends = false;
	__builtin_memset(walk->block_addresses, 0, sizeof(walk->block_addresses));
	walking_run(thread, walk, step->c.offset, argument);
	walk->origin.stack = walking_stack_id(walk);
	if (!walk->origin.stack || walk->is_cancelled || walking_was_sent(walk->origin.stack))
		return;
	walk->sends = true;
	walking_run(thread, walk, step->c.offset, argument);
	walk->stack.head = send_head(thread, MESSAGE_STACK);
	walk->origin.stack = walk->stack.id = walking_stack_id(walk);
	walking_send(walk, &walk->stack, sizeof(walk->stack), walk->stack.id,
		     step->flags & STEP_URGENT ? BPF_RB_FORCE_WAKEUP
					       : send_wake_flag(sizeof(walk->stack)));
	if (walk->has_lost)
		walk->origin.stack = STACK_OTHER;
}

#endif
