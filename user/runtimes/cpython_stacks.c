/*
 * A frame's words are its code object, its position in the bytecode, and a fingerprint, since a new
 * code object often gets the address of one that was freed. From 3.12 each has a serial number.
 * Before that the fingerprint is a digest of what the frame is named from. That takes many reads,
 * so outer frames have one of their name's hash and of where the rest lies, and there are fewer.
 */
#include "runtimes/cpython_stacks.h"

#include <string.h>

#include "resolve/walker.h"

#define INNER_FRAMES 8
#define DIGESTED_FRAMES 32
#define TEXT_HASH 24
#define THREAD_IS_ACTIVE (1 << 4) /* in its status */
#define OWNED_BY_C 3		  /* or more: a frame that runs no Python code */
#define REFERENCE_TAGS 3
#define COPIES_ENTRIES 8	/* in _PyCodeArray */
#define PTHREAD_SIZE 4096	/* at most; on arm64 it ends at the thread pointer */
#define LONGEST_LINES (1 << 17) /* bytes of a table that are sent */
#define TRAMPOLINE "__init__"	/* the file of the code that checks what __init__ returns */

/* Bits of a string's state, from its kind on. */
#define TEXT_KIND 7
#define TEXT_IS_COMPACT (1 << 3)
#define TEXT_IS_ASCII (1 << 4)

enum {
	FIELD_VERSION,
	FIELD_FIRST_LINE,
	FIELD_NAME_WIDTH,
	FIELD_NAME,
	FIELD_FILE_WIDTH,
	FIELD_FILE,
	FIELD_LINES, /* and those after it */
};

struct text {
	struct word width, data, size;
};

struct digests {
	struct word count;
	struct word path, of_path; /* neighbours often share their file */
};

/* Leaves the loop that it is in if `thread` is the running one. */
static void cpython_stacks_break_if_own(struct walker *w, const struct cpython_layout *at,
					struct word thread, struct word thread_pointer)
{
	const struct word id = walker_try_load(w, thread, at->thread.id, 8);

	/* A thread has a state in each interpreter that it has entered. */
	WALKER_IF(w, walker_do(w, thread_pointer, WALK_SUBTRACT, id), WALK_IF_BELOW,
		  WORD(PTHREAD_SIZE)) {
		struct word frame;

		if (at->thread.status) {
			walker_break_if(w, walker_try_load(w, thread, at->thread.status, 1),
					WALK_IF_ANY_BIT, WORD(THREAD_IS_ACTIVE));
		} else {
			frame = walker_try_load(w, thread, at->thread.frame, 8);
			if (at->cframe_frame)
				frame = walker_try_load(w, frame, at->cframe_frame, 8);
			walker_break_if(w, frame, WALK_IF_DIFFERENT, WORD(0));
		}
	}
}

/* Tries the guess, and then each thread of each interpreter. Ends the walk if none is its own. */
static struct word cpython_stacks_find_thread(struct walker *w, const struct cpython_layout *at)
{
	const struct word thread_pointer = walker_slot(w, SLOT_THREAD_POINTER);
	const struct word thread = walker_variable(w, WALKER_ARGUMENT);
	const struct word link = walker_address(w, at->runtime + at->interpreters);
	const struct word next = walker_variable(w, WORD(0));

	WALKER_LOOP(w) {
		WALKER_IF(w, thread, WALK_IF_DIFFERENT, WORD(0))
			cpython_stacks_break_if_own(w, at, thread, thread_pointer);
		WALKER_IF(w, next, WALK_IF_EQUAL, WORD(0)) {
			const struct word interpreter = walker_load(w, link, 0, 8);

			WALKER_IF(w, interpreter, WALK_IF_EQUAL, WORD(0))
				walker_tell(w, WALK_END, WORD(0));
			walker_assign(w, link, walker_plus(interpreter, at->interpreter.next));
			walker_assign(w, next,
				      walker_load(w, interpreter, at->interpreter.threads, 8));
		}
		walker_assign(w, thread, next);
		walker_assign(w, next, walker_try_load(w, thread, at->thread.next, 8));
	}
	return thread;
}

static struct text cpython_stacks_find_text(struct walker *w, const struct cpython_layout *at,
					    struct word string)
{
	const s32 kind_bit = at->is_free_threaded && at->minor >= 14 ? 8 : 2;
	const s32 wide_header = at->minor >= 12 ? 16 : 24; /* what others have more than ASCII */
	const struct word state = walker_do(w, walker_load(w, string, at->text.state, 2),
					    WALK_SHIFT_RIGHT, WORD(kind_bit));
	struct text text = {walker_do(w, state, WALK_AND, WORD(TEXT_KIND)),
			    walker_variable(w, walker_plus(string, at->text.ascii_data))};

	WALKER_IF(w, state, WALK_IF_NO_BIT, WORD(TEXT_IS_COMPACT)) {
		walker_assign(w, text.data, walker_load(w, text.data, wide_header, 8));
		walker_else(w);
		WALKER_IF(w, state, WALK_IF_NO_BIT, WORD(TEXT_IS_ASCII))
			walker_assign(w, text.data, walker_plus(text.data, wide_header));
	}
	text.size =
		walker_do(w, walker_load(w, string, at->text.length, 8), WALK_MULTIPLY, text.width);
	return text;
}

static void cpython_stacks_describe(struct walker *w, const struct cpython_layout *at,
				    struct word code)
{
	const s32 strings[] = {at->code.name, at->code.file};
	struct word lines, left;

	walker_number(w, WORD((s32)at->minor));
	walker_number(w, walker_load(w, code, at->code.first_line, -4));
	for (size_t i = 0; i < G_N_ELEMENTS(strings); i++) {
		const struct text text =
			cpython_stacks_find_text(w, at, walker_load(w, code, strings[i], 8));

		walker_number(w, text.width);
		walker_bytes(w, text.data, text.size);
	}
	lines = walker_load(w, code, at->code.lines, 8);
	left = walker_load(w, lines, at->bytes.size, 8);
	WALKER_IF(w, WORD(LONGEST_LINES), WALK_IF_BELOW, left)
		walker_assign(w, left, WORD(LONGEST_LINES));
	WALKER_LOOP(w) {
		walker_break_if(w, left, WALK_IF_LESS, WORD(1));
		walker_bytes(w, walker_plus(lines, at->bytes.data), left);
		walker_assign(w, lines, walker_plus(lines, WALK_FIELD_BYTES));
		walker_assign(w, left, walker_plus(left, -WALK_FIELD_BYTES));
	}
}

/* Of a string or of bytes, from its length on. That holds the hash of a name, however wide. */
static struct word cpython_stacks_digest(struct walker *w, const struct cpython_layout *at,
					 struct word object, s32 data)
{
	return walker_do(
		w, walker_plus(object, at->bytes.size), WALK_DIGEST,
		walker_plus(walker_load(w, object, at->bytes.size, 8), data - at->bytes.size));
}

static struct word cpython_stacks_digest_inner(struct walker *w, const struct cpython_layout *at,
					       struct word code, const struct digests *digests)
{
	const struct word path = walker_load(w, code, at->code.file, 8);
	struct word name, lines;

	WALKER_IF(w, path, WALK_IF_DIFFERENT, digests->path) {
		const struct text text = cpython_stacks_find_text(w, at, path);

		walker_assign(w, digests->path, path);
		walker_assign(w, digests->of_path, walker_do(w, text.data, WALK_DIGEST, text.size));
	}
	name = cpython_stacks_digest(w, at, walker_load(w, code, at->code.name, 8),
				     at->text.ascii_data);
	lines = cpython_stacks_digest(w, at, walker_load(w, code, at->code.lines, 8),
				      at->bytes.data);
	return walker_do(w, walker_do(w, name, WALK_ADD, lines), WALK_ADD, digests->of_path);
}

static struct word cpython_stacks_digest_outer(struct walker *w, const struct cpython_layout *at,
					       struct word code)
{
	const struct word hash =
		walker_load(w, walker_load(w, code, at->code.name, 8), TEXT_HASH, 8);
	const struct word path =
		walker_do(w, walker_load(w, code, at->code.file, 8), WALK_SHIFT_LEFT, WORD(16));

	return walker_do(w, walker_do(w, hash, WALK_ADD, path), WALK_XOR,
			 walker_load(w, code, at->code.lines, 8));
}

static struct word cpython_stacks_digest_code(struct walker *w, const struct cpython_layout *at,
					      struct word code, const struct digests *digests)
{
	const struct word digest = walker_variable(w, WORD(0));

	WALKER_IF(w, digests->count, WALK_IF_BELOW, WORD(INNER_FRAMES)) {
		walker_assign(w, digest, cpython_stacks_digest_inner(w, at, code, digests));
		walker_else(w);
		WALKER_IF(w, digests->count, WALK_IF_EQUAL, WORD(DIGESTED_FRAMES))
			walker_tell(w, WALK_CUT, WORD(0));
		walker_assign(w, digest, cpython_stacks_digest_outer(w, at, code));
	}
	walker_assign(w, digests->count, walker_plus(digests->count, 1));
	return digest;
}

/* In bytes; negative before the first instruction. */
static struct word cpython_stacks_find_position(struct walker *w, const struct cpython_layout *at,
						struct word frame, struct word code)
{
	struct word start = walker_plus(code, at->code.basic_size), index;

	if (at->minor < 11) {
		index = walker_load(w, frame, at->frame.position, -4);
		return at->minor == 10 ? walker_do(w, index, WALK_ADD, index) : index;
	}
	if (at->code.copies) { /* each thread runs a copy of the bytecode */
		index = walker_load(w, frame, at->frame.copy_index, 4);
		start = walker_load_at(
			w, walker_plus(walker_load(w, code, at->code.copies, 8), COPIES_ENTRIES),
			walker_do(w, index, WALK_MULTIPLY, WORD(sizeof(u64))), 8);
	}
	return walker_do(w, walker_load(w, frame, at->frame.position, 8), WALK_SUBTRACT, start);
}

static void cpython_stacks_report(struct walker *w, const struct cpython_layout *at,
				  struct word frame, const struct digests *digests)
{
	struct word code = walker_load(w, frame, at->frame.code, 8);

	if (at->minor >= 14)
		code = walker_do(w, code, WALK_AND, WORD(~REFERENCE_TAGS));
	WALKER_FRAME(w, code, cpython_stacks_find_position(w, at, frame, code),
		     walker_load(w, code, at->code.version ?: at->code.first_line, sizeof(u32)),
		     at->code.version ? WORD(0) : cpython_stacks_digest_code(w, at, code, digests))
		cpython_stacks_describe(w, at, code);
}

struct value cpython_stacks_walk(struct planner *planner, const struct cpython_layout *at)
{
	struct digests digests = {0};
	struct walker *w;
	struct word frame;

	if (!at->runtime) {
		planner_note_unavailable(planner, "stacks", UNCHECKED_LAYOUT);
		return NOTHING;
	}
	w = walker_new(planner);
	frame = walker_load(w, cpython_stacks_find_thread(w, at), at->thread.frame, 8);
	if (at->minor == 11 || at->minor == 12)
		frame = walker_load(w, frame, at->cframe_frame, 8);
	if (!at->code.version)
		digests = (struct digests){walker_variable(w, WORD(0)), walker_variable(w, WORD(0)),
					   walker_variable(w, WORD(0))};
	WALKER_LOOP(w) {
		walker_break_if(w, frame, WALK_IF_EQUAL, WORD(0));
		if (at->minor < 12)
			cpython_stacks_report(w, at, frame, &digests);
		else
			WALKER_IF(w, walker_load(w, frame, at->frame.owner, 1), WALK_IF_BELOW,
				  WORD(OWNED_BY_C))
				cpython_stacks_report(w, at, frame, &digests);
		walker_assign(w, frame, walker_load(w, frame, at->frame.previous, 8));
	}
	return walker_finish(w);
}

/* A surrogate stands for a byte of a file's name that was not UTF-8. */
static char *cpython_stacks_decode(u64 width, struct field field)
{
	GString *text = g_string_new("");

	for (u64 at = 0; (width == 1 || width == 2 || width == 4) && at + width <= field.size;
	     at += width) {
		gunichar letter = 0;

		memcpy(&letter, field.bytes + at, width);
		if (letter >> 7 == 0xdc80 >> 7)
			g_string_append_c(text, (char)letter);
		else
			g_string_append_unichar(text, g_unichar_validate(letter) ? letter : 0xfffd);
	}
	return g_string_free(text, false);
}

static s64 cpython_stacks_read_change(const u8 *at, const u8 *end)
{
	u64 number = 0;

	for (int shift = 0; at < end && shift < 32; shift += 6) {
		number |= (u64)(*at & 63) << shift;
		if (!(*at++ & 64))
			break;
	}
	return number & 1 ? -(s64)(number >> 1) : (s64)(number >> 1);
}

/* From 3.11. Only the first byte of an entry has its top bit set. */
static s64 cpython_stacks_search_locations(const GByteArray *table, s64 line, s64 position)
{
	enum {
		SAME_LINE = 10,
		ONLY_LINE = 13,
		NO_LINE = 15
	};

	for (guint i = 0; i < table->len; i++) {
		const u8 first = table->data[i], form = first >> 3 & 15;

		if (!(first & 128))
			continue;
		if (form >= ONLY_LINE && form != NO_LINE)
			line += cpython_stacks_read_change(table->data + i + 1,
							   table->data + table->len);
		else if (form > SAME_LINE && form != NO_LINE)
			line += form - SAME_LINE;
		position -= 2L * ((first & 7) + 1);
		if (position < 0)
			return form == NO_LINE ? 0 : line;
	}
	return 0;
}

/* Pairs of a length and a change of line, which in 3.10 holds for that stretch, and else after. */
static s64 cpython_stacks_search_pairs(const GByteArray *table, s64 line, s64 position,
				       bool changes_first, bool is_whole)
{
	for (guint i = 0; i + 1 < table->len; i += 2) {
		const s8 change = (s8)table->data[i + 1];
		const bool has_line = !changes_first || change != G_MININT8;

		position -= table->data[i];
		if (position < 0)
			return !has_line ? 0 : line + (changes_first ? change : 0);
		line += has_line ? change : 0;
	}
	return is_whole && !changes_first ? line : 0;
}

/* 0 if it is unknown. */
static u32 cpython_stacks_find_line(const struct naming *naming)
{
	const u64 minor = naming_field(naming, FIELD_VERSION).value;
	const s64 position = (s64)naming->words[1];
	s64 line = (s32)naming_field(naming, FIELD_FIRST_LINE).value;
	g_autoptr(GByteArray) table = g_byte_array_new();
	u32 index = FIELD_LINES;
	bool is_whole;

	for (struct field part; (part = naming_field(naming, index)).size; index++)
		g_byte_array_append(table, part.bytes, part.size);
	is_whole = !naming->is_incomplete && index == naming->field_count &&
		   table->len < LONGEST_LINES;
	if (position >= 0)
		line = minor >= 11 ? cpython_stacks_search_locations(table, line, position)
				   : cpython_stacks_search_pairs(table, line, position, minor == 10,
								 is_whole);
	return line > 0 && line <= G_MAXINT32 ? line : 0;
}

static bool cpython_stacks_is_library(const char *function, const char *file)
{
	static const char *const folders[] = {"/lib/python3", "/lib64/python3", "/site-packages/",
					      "/dist-packages/"};

	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
		if (strstr(file, folders[i]))
			return true;
	/* The second is a server's launcher, which lies under all of its stacks. */
	return g_str_has_prefix(file, "<frozen ") ||
	       (!strcmp(function, "<module>") && strstr(file, "/bin/") &&
		!g_str_has_suffix(file, ".py"));
}

void cpython_stacks_name(struct naming *naming)
{
	g_autofree char *function = cpython_stacks_decode(
		naming_field(naming, FIELD_NAME_WIDTH).value, naming_field(naming, FIELD_NAME));
	g_autofree char *file = cpython_stacks_decode(naming_field(naming, FIELD_FILE_WIDTH).value,
						      naming_field(naming, FIELD_FILE));

	if (strcmp(file, TRAMPOLINE) != 0)
		naming_add(naming, NAMING_TEXT(function), NAMING_TEXT(file),
			   cpython_stacks_find_line(naming),
			   cpython_stacks_is_library(function, file));
}
