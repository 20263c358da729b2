/*
 * One JavaScript call, as the walk describes it and as it is then named: a PART_LINE with three
 * more numbers, and then each string as its PART and its pieces.
 */
#include <string.h>

#include "resolve/sampler.h"
#include "runtimes/node_stacks.h"
#include "runtimes/node_walk.h"

#define MOST_SOURCE_BYTES (64 << 20)
/* A longer string has pages of its own and never moves, so the rest of it can be read later. */
#define MOVABLE_BYTES (128 << 10)

#define INLINED_NAMES 75	/* a scope with more locals has one table for their names */
#define POSITION_OFFSET_SHIFT 1 /* it holds one more than the offset in the source */
#define POSITION_OFFSET_MASK ((1 << 30) - 1)

#define STRING_SHAPE 7
#define STRING_ONE_BYTE 8
#define STRING_UNCACHED 16
#define STRING_LENGTH 11
#define STRING_FIRST 15	 /* its characters, first part, parent or actual string */
#define STRING_SECOND 23 /* its second part, offset in its parent, or external characters */
#define PENDING_PARTS 4
enum shape {
	SHAPE_FLAT,
	SHAPE_JOINED,
	SHAPE_EXTERNAL,
	SHAPE_SLICE,
};

enum part {
	PART_LINE =
		16, /* then the line so far, and the address and size of what is left to count */
	PART_NAME,
	PART_INFERRED_NAME,
	PART_FILE,
	PART_UNKNOWN,
	PART_OUTERMOST_FIRST,
	PART_ONE_BYTE = STRING_ONE_BYTE, /* a piece: the next field has its text */
	PART_TWO_BYTES = 0,
	PART_BROKEN = 1,
};

struct characters {
	struct word type, address;
};

/* Follows `string` to where its characters are; nowhere if it is in two parts, or is no string. */
static struct characters node_calls_characters(const struct build *build, struct word string)
{
	struct walker *w = build->w;
	const struct characters found = {NEW(ZERO), NEW(ZERO)};
	const struct word holder = NEW(string), skipped = NEW(ZERO);

	WALKER_LOOP(w) {
		struct word shape;

		LET(found.type, walker_load(w, LOAD(holder, -1), build->at.map_type, 2));
		BREAK_IF(found.type, NOT_BELOW, WORD(STRING_TYPES));
		shape = DO(found.type, AND, WORD(STRING_SHAPE));
		IF(shape, EQUAL, WORD(SHAPE_FLAT))
			LET(found.address, PLUS(holder, STRING_FIRST));
		IF(shape, EQUAL, WORD(SHAPE_EXTERNAL))
			IF(found.type, NO_BIT, WORD(STRING_UNCACHED))
				LET(found.address, LOAD(holder, STRING_SECOND));
		BREAK_IF(shape, NO_BIT, WORD(1));
		IF(shape, EQUAL, WORD(SHAPE_JOINED))
			BREAK_IF(walker_load(w, LOAD(holder, STRING_SECOND), STRING_LENGTH, 4),
				 DIFFERENT, ZERO);
		IF(shape, EQUAL, WORD(SHAPE_SLICE))
			LET(skipped, LOAD_SMI(holder, STRING_SECOND));
		LET(holder, LOAD(holder, STRING_FIRST));
	}
	IF(found.type, NO_BIT, WORD(STRING_ONE_BYTE))
		LET(skipped, DO(skipped, ADD, skipped));
	IF(found.address, DIFFERENT, ZERO)
		LET(found.address, DO(found.address, ADD, skipped));
	return found;
}

static void node_calls_send_string(const struct build *build, struct word string)
{
	struct walker *w = build->w;
	struct word pending[PENDING_PARTS];

	for (int i = 0; i < PENDING_PARTS; i++)
		pending[i] = NEW(ZERO);
	WALKER_LOOP(w) {
		struct characters text;
		struct word size;

		BREAK_IF(string, NO_BIT, WORD(1));
		text = node_calls_characters(build, string);
		BREAK_IF(text.type, NOT_BELOW, WORD(STRING_TYPES));
		IF(text.address, EQUAL, ZERO) {
			IF(DO(PLUS(DO(node_walk_type(build, string), AND, WORD(STRING_SHAPE)),
				   -SHAPE_JOINED),
			      OR, pending[PENDING_PARTS - 1]),
			   DIFFERENT, ZERO) {
				walker_number(w, WORD(PART_BROKEN));
				walker_break(w);
			}
			for (int i = PENDING_PARTS - 1; i > 0; i--)
				LET(pending[i], pending[i - 1]);
			LET(pending[0], LOAD(string, STRING_SECOND));
			LET(string, LOAD(string, STRING_FIRST));
			CONTINUE_IF(ZERO, EQUAL, ZERO);
		}
		size = NEW(walker_load(w, string, STRING_LENGTH, 4));
		IF(text.type, NO_BIT, WORD(STRING_ONE_BYTE))
			LET(size, DO(size, ADD, size));
		walker_number(w, DO(text.type, AND, WORD(STRING_ONE_BYTE)));
		walker_bytes(w, text.address, size);
		LET(string, pending[0]);
		for (int i = 0; i < PENDING_PARTS; i++)
			LET(pending[i], i + 1 < PENDING_PARTS ? pending[i + 1] : ZERO);
	}
}

/* Counts the lines before a place in a source that may move, and leaves the others to the name. */
static void node_calls_count_lines(struct walker *w, const struct characters *text, s8 unit,
				   struct word left, struct word line)
{
	const struct word limit = NEW(PLUS(text->address, MOVABLE_BYTES));

	LET(left, DO(left, MULTIPLY, WORD(unit)));
	WALKER_LOOP(w) {
		const struct word size = NEW(left);
		struct word count;

		BREAK_IF(left, EQUAL, ZERO);
		BREAK_IF(text->address, NOT_BELOW, limit);
		IF(size, NOT_BELOW, WORD(WALK_COUNTED_BYTES))
			LET(size, WORD(WALK_COUNTED_BYTES));
		count = walker_count_newlines(w, text->address, size, unit);
		BREAK_IF(count, LESS, ZERO);
		LET(line, DO(line, ADD, count));
		LET(text->address, DO(text->address, ADD, size));
		LET(left, DO(left, SUBTRACT, size));
	}
	LET(left, PLUS(DO(left, ADD, left), unit - 1));
}

static void node_calls_send_line(const struct build *build, struct word script,
				 struct word position)
{
	struct walker *w = build->w;
	const struct word line = NEW(ZERO), address = NEW(ZERO);
	const struct word left = NEW(DO(DO(position, SHIFT_RIGHT, WORD(POSITION_OFFSET_SHIFT)), AND,
					WORD(POSITION_OFFSET_MASK)));

	WALKER_LOOP(w) {
		struct characters text;
		struct word source;

		BREAK_IF(script, EQUAL, ZERO);
		BREAK_IF(left, EQUAL, ZERO);
		source = LOAD(script, build->at.script_source);
		text = node_calls_characters(build, source);
		BREAK_IF(text.address, EQUAL, ZERO);
		LET(left, PLUS(left, -1));
		BREAK_IF(walker_load(w, source, STRING_LENGTH, 4), BELOW, left);
		LET(line, PLUS(LOAD_SMI(script, build->at.script_first_line), 1));
		IF(text.type, ANY_BIT, WORD(STRING_ONE_BYTE)) {
			node_calls_count_lines(w, &text, 1, left, line);
			walker_else(w);
			node_calls_count_lines(w, &text, 2, left, line);
		}
		LET(address, text.address);
		walker_break(w);
	}
	walker_number(w, WORD(PART_LINE));
	walker_number(w, line);
	walker_number(w, address);
	walker_number(w, left);
}

static void node_calls_send_function(const struct build *build, struct word shared,
				     struct word position)
{
	struct walker *w = build->w;
	const struct node_layout *at = &build->at;
	const struct word script = NEW(LOAD(shared, at->shared_script));
	const struct word string = NEW(LOAD(shared, at->shared_name));
	const struct word inferred = NEW(ZERO), part = NEW(WORD(PART_NAME));

	IF(node_walk_type(build, script), DIFFERENT, WORD(at->type_script))
		LET(script, ZERO);
	node_calls_send_line(build, script, position);
	/* After a scope's locals come the function's name, a number, and the inferred name. */
	IF(node_walk_type(build, string), EQUAL, WORD(at->type_scope)) {
		const struct word locals = LOAD_SMI(string, at->scope_local_count);
		const struct word slots = NEW(DO(locals, ADD, locals));
		struct word names;

		IF(locals, NOT_BELOW, WORD(INLINED_NAMES))
			LET(slots, PLUS(locals, 1));
		names = DO(PLUS(string, at->scope_locals), ADD, DO(slots, MULTIPLY, WORD(8)));
		LET(string, LOAD(names, 0));
		IF(walker_load(w, names, 8, 4), EQUAL, ZERO)
			LET(inferred, walker_try_load(w, names, 16, 8));
	}
	WALKER_LOOP(w) {
		walker_number(w, part);
		node_calls_send_string(build, string);
		LET(part, PLUS(part, 1));
		LET(string, inferred);
		CONTINUE_IF(part, EQUAL, WORD(PART_INFERRED_NAME));
		BREAK_IF(part, DIFFERENT, WORD(PART_FILE));
		BREAK_IF(script, EQUAL, ZERO);
		LET(string, LOAD(script, at->script_name));
	}
}

void node_calls_send(const struct build *build, struct word shared, struct word position)
{
	struct walker *w = build->w;

	IF(node_walk_type(build, shared), EQUAL, WORD(build->at.type_shared)) {
		node_calls_send_function(build, shared, position);
		walker_else(w);
		node_calls_send_unknown(w);
	}
}

void node_calls_send_unknown(struct walker *w)
{
	walker_number(w, WORD(PART_UNKNOWN));
}

void node_calls_send_outermost_first(struct walker *w)
{
	walker_number(w, WORD(PART_OUTERMOST_FIRST));
}

/* `size` is twice the bytes that are left, and one more if characters take two. */
static u32 node_calls_line(const struct naming *naming, u64 line, u64 address, u64 size)
{
	const size_t unit = 1 + size % 2, bytes = size / 2;
	g_autofree u8 *text = NULL;

	if (!line || !bytes)
		return line;
	if (bytes > MOST_SOURCE_BYTES)
		return 0;
	text = g_malloc(bytes);
	if (!sampler_read(naming->source->pid, address, text, bytes))
		return 0;
	for (size_t i = 0; i + unit <= bytes; i += unit)
		line += text[i] == '\n' && (unit == 1 || !text[i + 1]);
	return line;
}

/* Joins the pieces from `*next` on. NULL if one of them is missing. */
static char *node_calls_text(const struct naming *naming, u32 *next)
{
	char *text = g_strdup("");

	while (*next < naming->field_count && naming->fields[*next].value < PART_LINE) {
		const u64 part = naming->fields[(*next)++].value;
		const struct field piece =
			part == PART_BROKEN ? (struct field){0} : naming_field(naming, (*next)++);
		g_autofree gunichar2 *wide = g_new0(gunichar2, piece.size + 1);
		g_autofree char *before = text, *more = NULL;

		for (u32 i = 0; part == PART_ONE_BYTE && i < piece.size; i++)
			wide[i] = piece.bytes[i];
		if (part == PART_TWO_BYTES && piece.size)
			memcpy(wide, piece.bytes, piece.size);
		more = g_utf16_to_utf8(wide, -1, NULL, NULL, NULL);
		text = before && more && part != PART_BROKEN ? g_strconcat(before, more, NULL)
							     : NULL;
	}
	return text;
}

static char *node_calls_string(const struct naming *naming, u32 *next, enum part part)
{
	if (naming_field(naming, *next).value != part)
		return NULL;
	++*next;
	return node_calls_text(naming, next);
}

static void node_calls_name_call(struct naming *naming, u32 *next)
{
	const u32 line = node_calls_line(naming, naming_field(naming, *next).value,
					 naming_field(naming, *next + 1).value,
					 naming_field(naming, *next + 2).value);
	g_autofree char *name = node_calls_string(naming, (*next += 3, next), PART_NAME);
	g_autofree char *inferred = node_calls_string(naming, next, PART_INFERRED_NAME);
	g_autofree char *file = node_calls_string(naming, next, PART_FILE);
	const char *function = !name || *name ? name : inferred;

	naming_add(naming, NAMING_TEXT(function && !*function ? "(anonymous)" : function),
		   NAMING_TEXT(file), line,
		   !file || g_str_has_prefix(file, "node:") || strstr(file, "/node_modules/"));
}

void node_stacks_name(struct naming *naming)
{
	const bool is_reversed = naming_field(naming, 0).value == PART_OUTERMOST_FIRST;

	for (u32 next = is_reversed; next < naming->field_count;) {
		if (naming->fields[next++].value == PART_LINE)
			node_calls_name_call(naming, &next);
		else
			naming_add_unknown(naming);
	}
	if (naming->is_incomplete)
		naming_add_unknown(naming);
	for (u32 i = 0; is_reversed && i < naming->call_count / 2; i++) {
		const struct named_call call = naming->calls[i];

		naming->calls[i] = naming->calls[naming->call_count - 1 - i];
		naming->calls[naming->call_count - 1 - i] = call;
	}
}

/* Deno compiles TypeScript and JSX itself, and V8 knows only the lines of the result. */
void node_stacks_name_deno(struct naming *naming)
{
	static const char *const compiled[] = {".ts", ".mts", ".cts", ".tsx", ".jsx"};

	node_stacks_name(naming);
	for (u32 at = 0; at < naming->call_count; at++) {
		struct named_call *call = &naming->calls[at];

		call->is_library |= g_str_has_prefix(call->file, "ext:") ||
				    g_str_has_prefix(call->file, "https://") ||
				    strstr(call->file, "/deno/npm/");
		for (size_t i = 0; i < G_N_ELEMENTS(compiled); i++)
			if (g_str_has_suffix(call->file, compiled[i]))
				call->line = 0;
	}
}
