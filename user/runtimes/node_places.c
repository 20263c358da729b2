/*
 * Where in its source a JavaScript frame is. The interpreter keeps its offset in the frame. For
 * other code, the object around the return address has tables: of bytecodes if it is baseline code,
 * and of source positions with their inlining if it is optimised. Maglev's positions are missing or
 * rough, so for its calls the record that would deoptimise them is read, as V8 does for its own
 * traces.
 */
#include "runtimes/node_walk.h"

#define MOST_INLINED 16
#define MOST_TABLE_BYTES 6000
#define MOST_CODE_BYTES (64 << 10)

#define PAGE_BYTES (256 << 10)
#define PAGE_HEADER_WORDS 16
#define CODE_ALIGNMENT 32
#define STREAM_CODE 7
#define ARRAY_DATA 15
#define INLINING_SHIFT 4 /* of the size of an entry: a position, and the index of a literal */
#define POSITION_INLINING_SHIFT 31 /* a position holds one more than that index */
#define WEAK 2

#define SAFEPOINT_COUNT 4
#define SAFEPOINT_SIZES 8
#define SAFEPOINT_ENTRIES 16
#define DEOPT_ENTRY_BYTES 24
#define INTERPRETED_OPCODES                                                   \
	2 /* the first ones; each has an offset, a function and its bytecodes \
	   */

/* The header of a page names its heap, or points to what does. Builtins lie in no such page. */
static void node_places_test_page(struct walker *w, struct word page, struct word is_heap)
{
	const struct word header = NEW(page), i = NEW(ZERO);

	WALKER_LOOP(w) {
		IF(walker_try_load(w, DO(header, ADD, i), 0, 8), EQUAL, WALKER_ARGUMENT) {
			LET(is_heap, WORD(true));
			walker_break(w);
		}
		LET(i, PLUS(i, 8));
		CONTINUE_IF(i, BELOW, WORD(PAGE_HEADER_WORDS * 8));
		BREAK_IF(header, DIFFERENT, page);
		LET(header, walker_try_load(w, page, 8, 8));
		LET(i, ZERO);
		BREAK_IF(header, EQUAL, page);
	}
}

/* Searches back for the object that holds `pc`. Sets its Code and the offset in it, or neither. */
static void node_places_find_code(const struct build *build, struct word pc, struct word page,
				  struct word code, struct word offset)
{
	struct walker *w = build->w;
	const struct word stream = NEW(
		PLUS(DO(pc, AND, WORD(-CODE_ALIGNMENT)), CODE_ALIGNMENT - build->at.stream_start));
	const struct word not_a_pointer = walker_constant(w, 0xffff000000000006);
	const struct word least = NEW(PLUS(pc, -MOST_CODE_BYTES));

	IF(least, BELOW, page)
		LET(least, page);
	WALKER_LOOP(w) {
		struct word map, found;

		LET(stream, PLUS(stream, -CODE_ALIGNMENT));
		BREAK_IF(stream, BELOW, least);
		map = LOAD(stream, -1);
		CONTINUE_IF(map, ANY_BIT, not_a_pointer);
		found = build->at.stream_is_code ? stream : LOAD(stream, STREAM_CODE);
		CONTINUE_IF(node_walk_type(build, found), DIFFERENT, WORD(build->at.type_code));
		map = walker_try_load(w, map, -1, 8);
		CONTINUE_IF(map, EQUAL, ZERO);
		CONTINUE_IF(walker_try_load(w, map, -1, 8), DIFFERENT, map);
		if (build->at.code_start)
			BREAK_IF(LOAD(found, build->at.code_start), DIFFERENT,
				 PLUS(stream, build->at.stream_start));
		LET(code, found);
		LET(offset, DO(pc, SUBTRACT, PLUS(stream, build->at.stream_start)));
		walker_break(w);
	}
}

/* Baseline code has a table of how much of it each bytecode took, after its prologue. */
static void node_places_find_bytecode(const struct build *build, struct word code,
				      struct word bytecodes, struct word offset)
{
	struct walker *w = build->w;
	const struct word table = LOAD(code, build->at.code_positions);
	const struct word cursor = NEW(PLUS(table, ARRAY_DATA));
	const struct word sizes = walker_address(w, build->at.bytecode_sizes);
	const struct word end = NEW(walker_load_varint(w, cursor));
	const struct word at = NEW(WORD(-1)), next = NEW(ZERO);

	WALKER_LOOP(w) {
		struct word row, bytecode;

		BREAK_IF(end, NOT_BELOW, offset);
		LET(at, next);
		LET(end, DO(end, ADD, walker_load_varint(w, cursor)));
		row = NEW(sizes);
		bytecode = NEW(walker_load_at(w, PLUS(bytecodes, build->at.bytecodes_data), at, 1));
		/* The first two are prefixes that widen the operands of the next. */
		IF(bytecode, BELOW, WORD(2)) {
			LET(row, DO(row, ADD,
				    DO(PLUS(bytecode, 1), MULTIPLY,
				       WORD((s32)build->at.bytecode_count))));
			LET(next, PLUS(next, 1));
			LET(bytecode,
			    walker_load_at(w, PLUS(bytecodes, build->at.bytecodes_data), next, 1));
		}
		LET(next, DO(next, ADD, walker_load_at(w, row, bytecode, 1)));
		CONTINUE_IF(next, BELOW, WORD(MOST_TABLE_BYTES));
		LET(bytecodes, ZERO);
		walker_break(w);
	}
	LET(offset, at);
}

/* The last position at or before an offset in code or bytecodes, or 0. */
static void node_places_find_position(const struct build *build, struct word table,
				      struct word offset, struct word position)
{
	struct walker *w = build->w;
	const struct word cursor = NEW(PLUS(table, ARRAY_DATA)), at = NEW(WORD(-1));
	const struct word end = DO(cursor, ADD, walker_load(w, table, build->at.array_length, 4));

	WALKER_LOOP(w) {
		struct word flagged, change;

		BREAK_IF(cursor, NOT_BELOW, end);
		flagged = walker_load_varint(w, cursor);
		LET(at, DO(at, ADD, DO(flagged, SHIFT_RIGHT, WORD(build->at.position_flag_bits))));
		BREAK_IF(offset, LESS, at);
		if (build->at.absolute_flag)
			IF(flagged, ANY_BIT, WORD(build->at.absolute_flag))
				LET(position, ZERO);
		change = walker_load_varint(w, cursor);
		IF(change, ANY_BIT, WORD(1)) {
			LET(position,
			    DO(PLUS(position, -1), SUBTRACT, DO(change, SHIFT_RIGHT, WORD(1))));
			walker_else(w);
			LET(position, DO(position, ADD, DO(change, SHIFT_RIGHT, WORD(1))));
		}
		CONTINUE_IF(cursor, BELOW, PLUS(table, MOST_TABLE_BYTES));
		LET(position, ZERO);
		walker_break(w);
	}
}

/* A little-endian number of up to four bytes, at a variable that is moved past it. */
static struct word node_places_take(struct walker *w, struct word cursor, struct word size)
{
	const struct word past = DO(WORD(1), SHIFT_LEFT, DO(size, SHIFT_LEFT, WORD(3)));
	const struct word number = DO(walker_load(w, cursor, 0, 4), AND, PLUS(past, -1));

	LET(cursor, DO(cursor, ADD, size));
	return number;
}

/* Sets `deopt` to one more than the index of the record for Maglev's call, if it has one. */
static void node_places_find_deopt(const struct build *build, struct word code, struct word pc,
				   struct word offset, struct word deopt)
{
	struct walker *w = build->w;
	const struct word table =
		DO(DO(pc, SUBTRACT, offset), ADD, walker_load(w, code, build->at.code_size, 4));
	const struct word left = NEW(walker_load(w, table, SAFEPOINT_COUNT, 4));
	const struct word sizes = walker_load(w, table, SAFEPOINT_SIZES, 4);
	const struct word rest = PLUS(DO(DO(sizes, SHIFT_RIGHT, WORD(1)), AND, WORD(7)), 1);
	const struct word pc_size = DO(DO(sizes, SHIFT_RIGHT, WORD(4)), AND, WORD(7));
	const struct word index_size = DO(DO(sizes, SHIFT_RIGHT, WORD(7)), AND, WORD(7));
	const struct word cursor = NEW(PLUS(table, SAFEPOINT_ENTRIES));

	IF(sizes, NO_BIT, WORD(1))
		LET(left, ZERO);
	WALKER_LOOP(w) {
		struct word call, index, trampoline;

		BREAK_IF(left, EQUAL, ZERO);
		BREAK_IF(cursor, NOT_BELOW, PLUS(table, MOST_TABLE_BYTES));
		call = node_places_take(w, cursor, pc_size);
		index = node_places_take(w, cursor, index_size);
		trampoline = node_places_take(w, cursor, pc_size);
		LET(cursor, DO(cursor, ADD, rest));
		LET(left, PLUS(left, -1));
		IF(call, DIFFERENT, offset)
			CONTINUE_IF(PLUS(trampoline, -1), DIFFERENT, offset);
		LET(deopt, index);
		walker_break(w);
	}
}

static struct word node_places_element(struct walker *w, struct word array, struct word index)
{
	return DO(walker_load_at(w, PLUS(array, ARRAY_DATA), DO(index, MULTIPLY, WORD(8)), 8), AND,
		  WORD(~WEAK));
}

/* An operand of a record has its sign in its lowest bit. */
static struct word node_places_operand(struct walker *w, struct word cursor)
{
	const struct word raw = walker_load_varint(w, cursor);
	const struct word number = DO(raw, SHIFT_RIGHT, WORD(1));

	IF(raw, ANY_BIT, WORD(1))
		LET(number, DO(ZERO, SUBTRACT, number));
	return number;
}

/* Moves a variable past an opcode and its operands. */
static void node_places_skip(const struct build *build, struct word cursor)
{
	struct walker *w = build->w;
	const struct word opcode = walker_load(w, cursor, 0, 1);
	const struct word left = NEW(walker_constant(w, build->at.operand_counts[0]));

	for (u32 i = 1; i < G_N_ELEMENTS(build->at.operand_counts); i++)
		IF(DO(opcode, SHIFT_RIGHT, WORD(4)), EQUAL, WORD((s32)i))
			LET(left, walker_constant(w, build->at.operand_counts[i]));
	LET(left, DO(DO(left, SHIFT_RIGHT, DO(opcode, SHIFT_LEFT, WORD(2))), AND, WORD(15)));
	LET(cursor, PLUS(cursor, 1));
	WALKER_LOOP(w) {
		BREAK_IF(left, EQUAL, ZERO);
		walker_load_varint(w, cursor);
		LET(left, PLUS(left, -1));
	}
}

/*
 * A record begins with how far back its basis is, and its counts of frames. It can repeat runs of
 * the opcodes that the basis has in the same places.
 */
static void node_places_send_record(const struct build *build, struct word data, struct word deopt)
{
	struct walker *w = build->w;
	const struct node_layout *at = &build->at;
	const struct word entry = DO(data, ADD, DO(deopt, MULTIPLY, WORD(DEOPT_ENTRY_BYTES)));
	const struct word first = DO(PLUS(LOAD(data, ARRAY_DATA), ARRAY_DATA), ADD,
				     LOAD_SMI(entry, at->data_first_entry - DEOPT_ENTRY_BYTES + 8));
	const struct word own = NEW(PLUS(first, 1)), repeats = NEW(ZERO);
	const struct word basis = NEW(DO(first, SUBTRACT, walker_load_varint(w, own)));
	struct word frames;

	walker_load_varint(w, own);
	frames = NEW(node_places_operand(w, own));
	node_places_skip(build, basis);
	node_calls_send_outermost_first(w);
	WALKER_LOOP(w) {
		const struct word cursor = NEW(basis);
		struct word opcode;

		BREAK_IF(frames, LESS, WORD(1));
		IF(repeats, EQUAL, ZERO) {
			opcode = walker_load(w, own, 0, 1);
			IF(opcode, NOT_BELOW, WORD(at->opcodes - 1)) {
				LET(own, PLUS(own, 1));
				LET(repeats, PLUS(opcode, -at->opcodes));
				IF(repeats, LESS, ZERO)
					LET(repeats, walker_load_varint(w, own));
				CONTINUE_IF(ZERO, EQUAL, ZERO);
			}
			LET(cursor, own);
			node_places_skip(build, own);
			walker_else(w);
			LET(repeats, PLUS(repeats, -1));
		}
		IF(walker_load(w, basis, 0, 1), BELOW, WORD(at->opcodes - 1))
			node_places_skip(build, basis);
		opcode = walker_load(w, cursor, 0, 1);
		CONTINUE_IF(opcode, NOT_BELOW, WORD(2 * INTERPRETED_OPCODES));
		LET(frames, PLUS(frames, -1));
		LET(cursor, PLUS(cursor, 1));
		{
			const struct word offset = node_places_operand(w, cursor);
			const struct word shared = node_places_element(
				w, LOAD(data, at->data_literals), node_places_operand(w, cursor));
			const struct word position = NEW(ZERO);

			IF(opcode, BELOW, WORD(INTERPRETED_OPCODES)) {
				const struct word bytecodes =
					node_places_element(w, LOAD(data, at->data_literals - 8),
							    node_places_operand(w, cursor));

				node_places_find_position(build,
							  LOAD(bytecodes, at->bytecodes_positions),
							  offset, position);
			}
			node_calls_send(build, shared, position);
		}
	}
}

/* Sets `position`, or `deopt` as above, and `data` if the code is optimised. */
static void node_places_find(const struct build *build, struct word fp, struct word pc,
			     struct word position, struct word data, struct word deopt)
{
	struct walker *w = build->w;
	const struct node_layout *at = &build->at;
	const struct word page = DO(pc, AND, WORD(-PAGE_BYTES));
	const struct word is_heap = NEW(ZERO), code = NEW(ZERO), table = NEW(ZERO);
	const struct word bytecodes = NEW(LOAD(fp, at->fp_bytecodes));
	const struct word offset =
		NEW(PLUS(LOAD_SMI(fp, at->fp_bytecode_offset), -at->bytecodes_data));

	IF(node_walk_type(build, bytecodes), DIFFERENT, WORD(at->type_bytecodes))
		LET(bytecodes, ZERO);
	node_places_test_page(w, page, is_heap);
	IF(is_heap, EQUAL, ZERO) {
		IF(walker_load(w, fp, at->fp_bytecode_offset, 4), DIFFERENT, ZERO)
			LET(bytecodes, ZERO);
		walker_else(w);
		node_places_find_code(build, pc, page, code, offset);
		IF(code, EQUAL, ZERO) {
			node_calls_send_unknown(w);
			LET(bytecodes, ZERO);
		}
	}
	IF(code, DIFFERENT, ZERO) {
		LET(data, LOAD(code, at->code_data));
		IF(data, EQUAL, bytecodes) {
			LET(data, ZERO);
			if (at->bytecode_sizes)
				node_places_find_bytecode(build, code, bytecodes, offset);
			else
				LET(bytecodes, ZERO);
			walker_else(w);
			LET(bytecodes, ZERO);
			if (at->opcodes)
				IF(DO(walker_load(w, code, at->code_flags, 4), AND,
				      WORD(at->kind_mask)),
				   EQUAL, WORD(at->kind_maglev))
					node_places_find_deopt(build, code, pc, offset, deopt);
			IF(deopt, EQUAL, ZERO)
				LET(table, LOAD(code, at->code_positions));
			LET(offset, PLUS(offset, -1));
		}
	}
	IF(bytecodes, DIFFERENT, ZERO)
		LET(table, LOAD(bytecodes, at->bytecodes_positions));
	IF(node_walk_type(build, table), NOT_BELOW, WORD(STRING_TYPES))
		node_places_find_position(build, table, offset, position);
}

static void node_places_send_inlined(const struct build *build, struct word outermost,
				     struct word position, struct word data)
{
	struct walker *w = build->w;
	const struct node_layout *at = &build->at;
	const struct word inlined = NEW(ZERO);

	/* With no position, it may be in any of the functions that it has inlined. */
	IF(position, EQUAL, ZERO)
		IF(walker_try_load(w, data, at->array_length, 4), DIFFERENT, ZERO)
			IF(LOAD_SMI(data, ARRAY_DATA + 8), DIFFERENT, ZERO)
				node_calls_send_unknown(w);
	WALKER_LOOP(w) {
		const struct word id = DO(position, SHIFT_RIGHT, WORD(POSITION_INLINING_SHIFT));
		const struct word shared = NEW(outermost), next = NEW(ZERO);

		IF(id, DIFFERENT, ZERO) {
			const struct word entry =
				DO(PLUS(LOAD(data, at->data_inlinings), ARRAY_DATA), ADD,
				   DO(PLUS(id, -1), SHIFT_LEFT, WORD(INLINING_SHIFT)));
			const struct word literal = walker_load(w, entry, 8, -4);

			LET(next, LOAD(entry, 0));
			IF(literal, NOT_LESS, ZERO)
				LET(shared,
				    node_places_element(w, LOAD(data, at->data_literals), literal));
		}
		node_calls_send(build, shared, position);
		BREAK_IF(id, EQUAL, ZERO);
		LET(position, next);
		LET(inlined, PLUS(inlined, 1));
		IF(inlined, EQUAL, WORD(MOST_INLINED)) {
			node_calls_send_unknown(w);
			LET(position, ZERO);
		}
	}
}

void node_places_describe(const struct build *build, struct word fp, struct word pc,
			  struct word shared, struct word has_script)
{
	struct walker *w = build->w;
	const struct word position = NEW(ZERO), data = NEW(ZERO), deopt = NEW(ZERO);

	if (build->at.position_flag_bits)
		IF(has_script, DIFFERENT, ZERO)
			node_places_find(build, fp, pc, position, data, deopt);
	IF(deopt, EQUAL, ZERO) {
		node_places_send_inlined(build, shared, position, data);
		walker_else(w);
		if (build->at.opcodes)
			node_places_send_record(build, data, deopt);
	}
}
