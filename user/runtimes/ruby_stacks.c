/*
 * Control frames lie in an array, and the JITs keep them as the interpreter does wherever an object
 * can be allocated. Freed code's addresses are used again, so a frame of Ruby code is known by its
 * program counter and by a digest of its location. The text of its label and path takes more reads,
 * and is added for inner frames and for code from `eval`. A method in C is known by its name's ID,
 * which is never used again.
 */
#include "runtimes/ruby_stacks.h"

#include <string.h>

#include "resolve/walker.h"

/* Offsets, each group in one struct. */
enum {
	VM_MAIN_RACTOR = 32,

	CONTEXT_STACK = 0,
	CONTEXT_STACK_WORDS = 8,
	CONTEXT_FRAME = 16,

	FRAME_PC = 0,
	FRAME_CODE = 16,
	FRAME_SELF = 24,
	FRAME_ENVIRONMENT = 32,

	ENVIRONMENT_METHOD = -16,
	ENVIRONMENT_OUTER = -8,

	SPECIALS_METHOD = 8,
	METHOD_DEFINITION = 16,
	METHOD_OWNER = 32,
	DEFINITION_ID = 32,

	CODE_BODY = 16,

	BODY_TYPE = 0,
	BODY_SIZE = 4,
	BODY_INSTRUCTIONS = 8,
	BODY_PATH = 64,
	BODY_LABEL = 80,

	LINES_COUNT = 16,
	LINES_INDEX = 24,
	LINE_SIZE = 12,

	OBJECT_CLASS = 8,
	STRING_LENGTH = 16,
	STRING_DATA = 24,
	ARRAY_EMBEDDED = 16,
	ARRAY_DATA = 32,
	CLASS_EXTENSION = 24,
	CLASS_PATH = 152,
	SYMBOLS_IDS = 16,
};

/* In an object's flags. The one bit means something else in each type. */
#define TYPE 0x1f
#define TYPE_CLASS 2
#define TYPE_STRING 5
#define TYPE_ARRAY 7
#define MEMO_TYPE 0xf01f
#define MEMO_SPECIALS 0x201a
#define MEMO_METHOD 0x601a
#define STRING_IS_APART (1 << 13)
#define ARRAY_IS_EMBEDDED (1 << 13)
#define CLASS_IS_SINGLETON (1 << 13)

/* In an environment's flags. */
#define IS_OUTERMOST_ENVIRONMENT 2
#define FRAME_TYPE 0x7fff0001
#define FRAME_C_METHOD 0x55550001
#define FRAME_RESCUE 0x78880001

#define CODE_RESCUE 4 /* then come the types of `ensure` and `eval` */
#define INNER_FRAMES 8
#define MOST_FRAMES 32
#define IMMEDIATE_BITS 7
#define IDS_PER_ARRAY 512
#define ID_SCOPE_BITS 4 /* which an operator's lacks */
#define DEEPEST_BLOCK 32

/* The index of lines: ranks of 7 bits for the first positions, then blocks of 512 bits. */
#define FIRST_POSITIONS 54
#define FIRST_BYTES 48
#define BLOCK_BYTES 80
#define BLOCK_RANKS 8
#define BLOCK_BITS 16

static const struct version {
	u32 number;
	s32 frame_size, lines;
	/* From 3.4, whose labels need the code around, and a singleton class's object. */
	s32 parent, attached;
	s32 jit_return; /* in a frame, if a JIT keeps its place elsewhere while that is set */
} versions[] = {
	{301, 64, 120},		  {302, 64, 112},	    {303, 56, 112},
	{304, 56, 112, 160, 128}, {400, 56, 112, 168, 136},
};

enum {
	FIELD_IS_SINGLETON,
	FIELD_CLASS,
	FIELD_LABEL,
	FIELD_PATH, /* a method in C has neither of these */
	FIELD_LINE,
};

struct stepper {
	struct walker *w;
	const struct ruby_layout *layout;
	const struct version *version;
	struct word count;
	struct word last_path, path_digest; /* neighbours often share their file */
};

struct text {
	struct word data, size;
};

struct owner {
	struct word name, is_singleton;
};

static struct word ruby_stacks_bits(struct walker *w, struct word word, struct word shift, s32 mask)
{
	return walker_do(w, walker_do(w, word, WALK_SHIFT_RIGHT, shift), WALK_AND, WORD(mask));
}

/* 0 for what is not an object. */
static struct word ruby_stacks_type(struct walker *w, struct word object, s32 mask)
{
	return walker_do(w, walker_try_load(w, object, 0, 4), WALK_AND, WORD(mask));
}

/* Empty unless it is a string. */
static struct text ruby_stacks_find_text(const struct stepper *stepper, struct word string)
{
	struct walker *w = stepper->w;
	const struct word flags = walker_try_load(w, string, 0, 4);
	const struct text text = {walker_variable(w, walker_plus(string, STRING_DATA)),
				  walker_try_load(w, string, STRING_LENGTH, 8)};

	WALKER_IF(w, flags, WALK_IF_ANY_BIT, WORD(STRING_IS_APART)) {
		walker_assign(w, text.data, walker_try_load(w, string, STRING_DATA, 8));
		if (stepper->version->number == 301) {
			walker_else(w);
			walker_assign(w, text.data, walker_plus(string, STRING_LENGTH));
			walker_assign(w, text.size, ruby_stacks_bits(w, flags, WORD(14), 31));
		}
	}
	WALKER_IF(w, walker_do(w, flags, WALK_AND, WORD(TYPE)), WALK_IF_DIFFERENT,
		  WORD(TYPE_STRING))
		walker_assign(w, text.size, WORD(0));
	return text;
}

static void ruby_stacks_send_text(const struct stepper *stepper, struct word string)
{
	const struct text text = ruby_stacks_find_text(stepper, string);

	walker_bytes(stepper->w, text.data, text.size);
}

static struct word ruby_stacks_digest(const struct stepper *stepper, struct word string)
{
	const struct text text = ruby_stacks_find_text(stepper, string);

	return walker_do(stepper->w, text.data, WALK_DIGEST, text.size);
}

/* Anything but an array stands for itself. */
static struct word ruby_stacks_item(struct walker *w, struct word array, struct word index)
{
	const struct word item = walker_variable(w, array);
	const struct word flags = walker_try_load(w, array, 0, 4);

	WALKER_IF(w, walker_do(w, flags, WALK_AND, WORD(TYPE)), WALK_IF_EQUAL, WORD(TYPE_ARRAY)) {
		const struct word data = walker_variable(w, walker_plus(array, ARRAY_EMBEDDED));

		WALKER_IF(w, flags, WALK_IF_NO_BIT, WORD(ARRAY_IS_EMBEDDED))
			walker_assign(w, data, walker_load(w, array, ARRAY_DATA, 8));
		walker_assign(
			w, item,
			walker_load_at(w, data, walker_do(w, index, WALK_MULTIPLY, WORD(8)), 8));
	}
	return item;
}

/* The method that a frame runs, or that its block was made in; or 0. */
static struct word ruby_stacks_find_method(struct walker *w, struct word innermost)
{
	const struct word environment = walker_variable(w, innermost);
	const struct word method = walker_variable(w, WORD(0));
	const struct word left = walker_variable(w, WORD(DEEPEST_BLOCK));

	WALKER_LOOP(w) {
		struct word type;

		walker_assign(w, method, walker_load(w, environment, ENVIRONMENT_METHOD, 8));
		WALKER_IF(w, method, WALK_IF_DIFFERENT, WORD(0)) {
			type = ruby_stacks_type(w, method, MEMO_TYPE);
			walker_break_if(w, type, WALK_IF_EQUAL, WORD(MEMO_METHOD));
			WALKER_IF(w, type, WALK_IF_EQUAL, WORD(MEMO_SPECIALS)) {
				walker_assign(w, method,
					      walker_load(w, method, SPECIALS_METHOD, 8));
				walker_break_if(w, ruby_stacks_type(w, method, MEMO_TYPE),
						WALK_IF_EQUAL, WORD(MEMO_METHOD));
			}
			walker_assign(w, method, WORD(0));
		}
		walker_assign(w, left, walker_plus(left, -1));
		walker_break_if(w, left, WALK_IF_EQUAL, WORD(0));
		walker_break_if(w, walker_load(w, environment, 0, 4), WALK_IF_ANY_BIT,
				WORD(IS_OUTERMOST_ENVIRONMENT));
		walker_assign(w, environment,
			      walker_do(w, walker_load(w, environment, ENVIRONMENT_OUTER, 8),
					WALK_AND, WORD(~3)));
	}
	return method;
}

static struct owner ruby_stacks_find_owner(const struct stepper *stepper, struct word method)
{
	struct walker *w = stepper->w;
	const struct owner owner = {walker_variable(w, WORD(0)), walker_variable(w, WORD(0))};

	WALKER_IF(w, method, WALK_IF_DIFFERENT, WORD(0)) {
		const struct word class = walker_load(w, method, METHOD_OWNER, 8);
		const struct word type = ruby_stacks_type(w, class, TYPE | CLASS_IS_SINGLETON);

		WALKER_IF(w, type, WALK_IF_EQUAL, WORD(TYPE_CLASS | CLASS_IS_SINGLETON)) {
			walker_assign(w, owner.is_singleton, WORD(1));
			walker_assign(w, class,
				      walker_load(w, class, stepper->version->attached, 8));
			walker_assign(w, type, ruby_stacks_type(w, class, TYPE));
		}
		/* A module's type follows a class's. */
		WALKER_IF(w, walker_do(w, type, WALK_AND, WORD(TYPE - 1)), WALK_IF_EQUAL,
			  WORD(TYPE_CLASS))
			walker_assign(w, owner.name, walker_load(w, class, CLASS_PATH, 8));
	}
	return owner;
}

static void ruby_stacks_describe_owner(const struct stepper *stepper, struct word environment)
{
	const struct owner owner =
		stepper->version->attached
			? ruby_stacks_find_owner(stepper,
						 ruby_stacks_find_method(stepper->w, environment))
			: (struct owner){0};

	walker_number(stepper->w, owner.is_singleton);
	ruby_stacks_send_text(stepper, owner.name);
}

/* Sets `rank` to how many entries of the lines start at or before a position past the first few. */
static void ruby_stacks_rank_in_block(struct walker *w, struct word index, struct word position,
				      struct word rank)
{
	const struct word block =
		walker_do(w, walker_plus(index, FIRST_BYTES), WALK_ADD,
			  walker_do(w, walker_do(w, position, WALK_SHIFT_RIGHT, WORD(9)),
				    WALK_MULTIPLY, WORD(BLOCK_BYTES)));
	const struct word part = ruby_stacks_bits(w, position, WORD(6), 7);
	const struct word bits =
		walker_do(w,
			  walker_load_at(w, walker_plus(block, BLOCK_BITS),
					 walker_do(w, part, WALK_MULTIPLY, WORD(8)), 8),
			  WALK_SHIFT_LEFT, walker_do(w, position, WALK_XOR, WORD(63)));

	walker_assign(w, rank, walker_load(w, block, 0, 4));
	WALKER_IF(w, part, WALK_IF_DIFFERENT, WORD(0))
		walker_assign(w, rank,
			      walker_do(w, rank, WALK_ADD,
					ruby_stacks_bits(w, walker_load(w, block, BLOCK_RANKS, 8),
							 walker_do(w, walker_plus(part, -1),
								   WALK_MULTIPLY, WORD(9)),
							 0x1ff)));
	WALKER_LOOP(w) {
		walker_break_if(w, bits, WALK_IF_EQUAL, WORD(0));
		walker_assign(w, bits, walker_do(w, bits, WALK_AND, walker_plus(bits, -1)));
		walker_assign(w, rank, walker_plus(rank, 1));
	}
}

static struct word ruby_stacks_rank(struct walker *w, struct word index, struct word position)
{
	const struct word rank = walker_variable(w, WORD(0));

	WALKER_IF(w, position, WALK_IF_NOT_BELOW, WORD(FIRST_POSITIONS)) {
		ruby_stacks_rank_in_block(w, index, walker_plus(position, -FIRST_POSITIONS), rank);
		walker_else(w);
		WALKER_LOOP(w) {
			walker_break_if(w, position, WALK_IF_BELOW, WORD(9));
			walker_assign(w, position, walker_plus(position, -9));
			walker_assign(w, index, walker_plus(index, 8));
		}
		walker_assign(w, rank,
			      ruby_stacks_bits(w, walker_load(w, index, 0, 8),
					       walker_do(w, position, WALK_MULTIPLY, WORD(7)),
					       0x7f));
	}
	return rank;
}

static void ruby_stacks_describe_line(const struct stepper *stepper, struct word body,
				      struct word pc)
{
	struct walker *w = stepper->w;
	const struct word lines = walker_plus(body, stepper->version->lines);
	const struct word count = walker_load(w, lines, LINES_COUNT, 4);
	const struct word entry = walker_variable(w, WORD(0));
	const struct word position = walker_do(
		w, walker_do(w, pc, WALK_SUBTRACT, walker_load(w, body, BODY_INSTRUCTIONS, 8)),
		WALK_SHIFT_RIGHT, WORD(3));

	/* The counter is already past the instruction that runs. */
	WALKER_IF(w, position, WALK_IF_DIFFERENT, WORD(0))
		walker_assign(w, position, walker_plus(position, -1));
	WALKER_IF(w, position, WALK_IF_BELOW, walker_load(w, body, BODY_SIZE, 4)) {
		WALKER_IF(w, WORD(1), WALK_IF_BELOW, count) {
			const struct word index = walker_load(w, lines, LINES_INDEX, 8);

			walker_assign(w, entry,
				      walker_plus(ruby_stacks_rank(w, index, position), -1));
		}
		WALKER_IF(w, entry, WALK_IF_BELOW, count)
			walker_number(w, walker_load_at(w, walker_load(w, lines, 0, 8),
							walker_do(w, entry, WALK_MULTIPLY,
								  WORD(LINE_SIZE)),
							-4));
	}
}

/* From 3.4 a `rescue`, `ensure` or `eval` goes by the code around it. */
static struct word ruby_stacks_find_label(const struct stepper *stepper, struct word body)
{
	struct walker *w = stepper->w;

	if (!stepper->version->parent)
		return walker_load(w, body, BODY_LABEL, 8);
	body = walker_variable(w, body);
	WALKER_LOOP(w) {
		walker_break_if(w, walker_plus(walker_load(w, body, BODY_TYPE, 4), -CODE_RESCUE),
				WALK_IF_NOT_BELOW, WORD(3));
		walker_assign(w, body,
			      walker_load(w, walker_load(w, body, stepper->version->parent, 8),
					  CODE_BODY, 8));
	}
	return walker_load(w, body, BODY_LABEL, 8);
}

static struct word ruby_stacks_digest_code(const struct stepper *stepper, struct word body)
{
	struct walker *w = stepper->w;
	const struct word paths = walker_load(w, body, BODY_PATH, 8);
	const struct word digest = walker_do(w, walker_plus(body, BODY_PATH), WALK_DIGEST,
					     WORD(stepper->version->lines - BODY_PATH));

	WALKER_LOOP(w) {
		/* A file's code has one path, and eval's has a pair. */
		WALKER_IF(w, stepper->count, WALK_IF_NOT_BELOW, WORD(INNER_FRAMES))
			walker_break_if(w, ruby_stacks_type(w, paths, TYPE), WALK_IF_EQUAL,
					WORD(TYPE_STRING));
		WALKER_IF(w, paths, WALK_IF_DIFFERENT, stepper->last_path) {
			walker_assign(w, stepper->last_path, paths);
			walker_assign(
				w, stepper->path_digest,
				ruby_stacks_digest(stepper, ruby_stacks_item(w, paths, WORD(0))));
		}
		walker_assign(w, digest,
			      walker_do(w, walker_do(w, digest, WALK_ADD, stepper->path_digest),
					WALK_XOR,
					ruby_stacks_digest(stepper,
							   ruby_stacks_find_label(stepper, body))));
		walker_break(w);
	}
	return digest;
}

/* One `def` can serve several classes. The receiver's tells them apart, and is quicker to find. */
static struct word ruby_stacks_find_class(struct walker *w, struct word frame)
{
	const struct word self = walker_load(w, frame, FRAME_SELF, 8);
	const struct word class = walker_do(w, self, WALK_AND, WORD(IMMEDIATE_BITS));

	WALKER_IF(w, class, WALK_IF_EQUAL, WORD(0))
		WALKER_IF(w, self, WALK_IF_DIFFERENT, WORD(0))
			walker_assign(w, class, walker_try_load(w, self, OBJECT_CLASS, 8));
	return class;
}

static void ruby_stacks_report_code(const struct stepper *stepper, struct word frame,
				    struct word code, struct word pc)
{
	struct walker *w = stepper->w;
	const struct word body = walker_load(w, code, CODE_BODY, 8);
	const struct word class =
		stepper->version->attached ? ruby_stacks_find_class(w, frame) : WORD(0);

	WALKER_FRAME(w, pc, ruby_stacks_digest_code(stepper, body), class) {
		ruby_stacks_describe_owner(stepper, walker_load(w, frame, FRAME_ENVIRONMENT, 8));
		ruby_stacks_send_text(stepper, ruby_stacks_find_label(stepper, body));
		ruby_stacks_send_text(
			stepper, ruby_stacks_item(w, walker_load(w, body, BODY_PATH, 8), WORD(0)));
		ruby_stacks_describe_line(stepper, body, pc);
	}
}

/* The names of IDs are at the even places of arrays in an array. */
static void ruby_stacks_send_name(const struct stepper *stepper, struct word id)
{
	struct walker *w = stepper->w;
	const struct word serial = walker_variable(w, id);
	struct word array =
		walker_load(w, walker_address(w, stepper->layout->symbols), SYMBOLS_IDS, 8);

	WALKER_IF(w, id, WALK_IF_NOT_BELOW, WORD(IDS_PER_ARRAY))
		walker_assign(w, serial, walker_do(w, id, WALK_SHIFT_RIGHT, WORD(ID_SCOPE_BITS)));
	array = ruby_stacks_item(w, array, walker_do(w, serial, WALK_SHIFT_RIGHT, WORD(9)));
	walker_assign(w, serial, walker_do(w, serial, WALK_AND, WORD(IDS_PER_ARRAY - 1)));
	ruby_stacks_send_text(stepper,
			      ruby_stacks_item(w, array, walker_do(w, serial, WALK_ADD, serial)));
}

static void ruby_stacks_report_c_method(const struct stepper *stepper, struct word environment)
{
	struct walker *w = stepper->w;
	const struct word method = ruby_stacks_find_method(w, environment);
	const struct word definition = walker_load(w, method, METHOD_DEFINITION, 8);
	const struct word id = walker_load(w, definition, DEFINITION_ID, 8);

	WALKER_FRAME(w, id, walker_load(w, method, METHOD_OWNER, 8), definition) {
		ruby_stacks_describe_owner(stepper, environment);
		if (stepper->layout->symbols)
			ruby_stacks_send_name(stepper, id);
	}
}

/* From 3.4 the frame of a `rescue` or `ensure` stands for the next one, as in a backtrace. */
static void ruby_stacks_report(const struct stepper *stepper, struct word frame,
			       struct word last_type)
{
	struct walker *w = stepper->w;
	const struct word code = walker_load(w, frame, FRAME_CODE, 8);
	const struct word environment = walker_load(w, frame, FRAME_ENVIRONMENT, 8);

	WALKER_IF(w, code, WALK_IF_EQUAL, WORD(0)) {
		WALKER_IF(w, ruby_stacks_type(w, environment, FRAME_TYPE), WALK_IF_EQUAL,
			  WORD(FRAME_C_METHOD))
			ruby_stacks_report_c_method(stepper, environment);
		walker_else(w);
		const struct word pc = walker_load(w, frame, FRAME_PC, 8);

		WALKER_IF(w, pc, WALK_IF_DIFFERENT, WORD(0)) {
			WALKER_IF(w, last_type, WALK_IF_DIFFERENT, WORD(FRAME_RESCUE))
				ruby_stacks_report_code(stepper, frame, code, pc);
			if (stepper->version->number >= 304)
				walker_assign(w, last_type,
					      ruby_stacks_type(w, environment, FRAME_TYPE));
		}
	}
}

static void ruby_stacks_report_unless_compiled(const struct stepper *stepper, struct word frame,
					       struct word last_type)
{
	struct walker *w = stepper->w;

	WALKER_IF(w, walker_load(w, frame, stepper->version->jit_return, 8), WALK_IF_EQUAL,
		  WORD(0)) {
		ruby_stacks_report(stepper, frame, last_type);
		walker_else(w);
		walker_tell(w, WALK_UNKNOWN_FRAME, WORD(0));
	}
}

static struct word ruby_stacks_find_context(struct walker *w, const struct ruby_layout *layout)
{
	const struct word vm = walker_load(w, walker_address(w, layout->vm), 0, 8);
	const struct word ractor = walker_load(w, vm, layout->lock_owner, 8);

	WALKER_IF(w, ractor, WALK_IF_EQUAL, WORD(0))
		walker_assign(w, ractor, walker_load(w, vm, VM_MAIN_RACTOR, 8));
	return walker_load(w, ractor, layout->running_context, 8);
}

/*
 * A newer version is taken to be like the newest as far as its own code agrees. If that looks at a
 * frame's last word to find a line, then a JIT no longer keeps frames as the interpreter does.
 */
static bool ruby_stacks_adapt(struct planner *planner, const struct ruby_layout *layout,
			      struct version *version)
{
	const struct image *image = planner->image;
	const s32 last_word = layout->frame_size - (s32)sizeof(u64);

	if (!layout->frame_size || !ruby_layout_is_read(image, "rb_sourceline", CONTEXT_FRAME) ||
	    !ruby_layout_is_read(image, "rb_sourceline", FRAME_ENVIRONMENT))
		return false;
	version->frame_size = layout->frame_size;
	version->attached = layout->attached;
	/* The method's own code comes right after the code around. */
	if (!ruby_layout_is_read(image, "rb_iseq_method_name", version->parent + (s32)sizeof(u64)))
		version->parent = 0;
	if (!ruby_layout_is_read(image, "rb_mod_name", CLASS_PATH) &&
	    !ruby_layout_is_read(image, "rb_mod_name", CLASS_PATH - CLASS_EXTENSION))
		version->attached = 0;
	if (!version->attached)
		planner_note_unavailable(planner, "classes in labels", UNCONFIRMED_LAYOUT);
	if (ruby_layout_is_read(image, "rb_sourceline", last_word)) {
		version->jit_return = last_word;
		planner_note_unavailable(planner, "frames of a JIT", UNCHECKED_LAYOUT);
	}
	return true;
}

static bool ruby_stacks_find_version(struct planner *planner, const struct ruby_layout *layout,
				     struct version *version)
{
	for (size_t i = 0; i < G_N_ELEMENTS(versions); i++)
		if (!i || versions[i].number <= layout->version)
			*version = versions[i];
	if (version->number <= layout->version && layout->running_context &&
	    layout->label == BODY_LABEL &&
	    ruby_layout_is_read(planner->image, "rb_iseq_line_no", version->lines + LINES_INDEX) &&
	    (version->number == layout->version || ruby_stacks_adapt(planner, layout, version)))
		return true;
	planner_note_unavailable(planner, "stacks", UNCONFIRMED_LAYOUT);
	return false;
}

struct value ruby_stacks_walk(struct planner *planner, const struct ruby_layout *layout)
{
	struct version found, *version = &found;
	struct word context, frame, end, last_type;
	struct stepper stepper;
	struct walker *w;

	if (!ruby_stacks_find_version(planner, layout, version))
		return NOTHING;
	if (!layout->symbols)
		planner_note_unavailable(planner, "names of methods in C", UNCONFIRMED_LAYOUT);
	w = walker_new(planner);
	stepper = (struct stepper){w,
				   layout,
				   version,
				   walker_variable(w, WORD(0)),
				   walker_variable(w, WORD(0)),
				   walker_variable(w, WORD(0))};
	last_type = walker_variable(w, WORD(0));
	context = ruby_stacks_find_context(w, layout);
	frame = walker_load(w, context, CONTEXT_FRAME, 8);
	end = walker_do(w, walker_load(w, context, CONTEXT_STACK, 8), WALK_ADD,
			walker_do(w, walker_load(w, context, CONTEXT_STACK_WORDS, 8), WALK_MULTIPLY,
				  WORD(8)));
	WALKER_LOOP(w) {
		/* The last frame is a dummy. */
		walker_break_if(w, walker_plus(frame, version->frame_size), WALK_IF_NOT_BELOW, end);
		WALKER_IF(w, stepper.count, WALK_IF_EQUAL, WORD(MOST_FRAMES))
			walker_tell(w, WALK_CUT, WORD(0));
		if (version->jit_return)
			ruby_stacks_report_unless_compiled(&stepper, frame, last_type);
		else
			ruby_stacks_report(&stepper, frame, last_type);
		walker_assign(w, stepper.count, walker_plus(stepper.count, 1));
		walker_assign(w, frame, walker_plus(frame, version->frame_size));
	}
	return walker_finish(w);
}

static char *ruby_stacks_copy(const struct naming *naming, u32 index)
{
	const struct field field = naming_field(naming, index);

	return g_strndup(field.size ? (const char *)field.bytes : "", field.size);
}

/* As from 3.4: "block in each" becomes "block in Shelf#each". */
static char *ruby_stacks_qualify(const struct naming *naming, const char *label, bool is_code)
{
	g_autofree char *class = ruby_stacks_copy(naming, FIELD_CLASS);
	const bool is_singleton = naming_field(naming, FIELD_IS_SINGLETON).value;
	const char *name =
		is_code && g_str_has_prefix(label, "block ") ? strstr(label, " in ") : NULL;

	name = name ? name + strlen(" in ") : label;
	if (!*class || *class == '#' || !*name || (*name == '<' && g_ascii_isalpha(name[1])))
		return g_strdup(label);
	return g_strdup_printf("%.*s%s%c%s", (int)(name - label), label, class,
			       is_singleton ? '.' : '#', name);
}

void ruby_stacks_name(struct naming *naming)
{
	g_autofree char *label = ruby_stacks_copy(naming, FIELD_LABEL);
	g_autofree char *path = ruby_stacks_copy(naming, FIELD_PATH);
	g_autofree char *function = ruby_stacks_qualify(naming, label, *path);
	const s32 line = (s32)naming_field(naming, FIELD_LINE).value;
	/* A server's launcher lies under all of its stacks. */
	const bool is_launcher =
		*label == '<' && strstr(path, "/bin/") && !g_str_has_suffix(path, ".rb");

	naming_add(naming, NAMING_TEXT(function), NAMING_TEXT(path), MAX(line, 0),
		   !*path || g_str_has_prefix(path, "<internal:") || strstr(path, "/lib/ruby/") ||
			   strstr(path, "/gems/") || strstr(path, "/share/ruby/") || is_launcher);
}
