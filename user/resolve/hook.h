/*
 * The language of the runtime tables in user/runtimes/. A hook says where to probe, and lists the
 * steps to run there. include/step.h says what each action does.
 */
#ifndef RESOLVE_HOOK_H
#define RESOLVE_HOOK_H

#include <stddef.h>

#include "row.h"
#include "step.h"

/* Each step may be a condition, which takes two entries of a table. */
#define HOOK_STEPS (2 * SITE_STEPS + 1UL)

/* What --events chooses from. */
enum event_class {
	CLASS_SPANS = 1 << 0,
	CLASS_CHUNKS = 1 << 1, /* with allocations and allocators */
	CLASS_TYPES = 1 << 2,
	CLASS_VALUES = 1 << 3,
	CLASS_DETAIL = 1 << 4,	   /* spans of a runtime that are too frequent to trace unasked */
	CLASS_OBJECTS = 1 << 5,	   /* a trap for each chunk operation */
	CLASS_LOADER = 1 << 6,	   /* not the user's to choose: reports dlopen */
	CLASS_ALLOCATORS = 1 << 7, /* samples of the stacks that allocate */
	CLASS_EXPLAINED = 1 << 8,  /* --explain needs a hit at each edge within a stop */
	CLASS_STREAMED = 1 << 9,   /* each span is wanted as it ends */
	CLASS_CLOCK = 1 << 10,	   /* gcbpf.h may time spans in the target */
	CLASS_DEFAULT = CLASS_SPANS | CLASS_CHUNKS | CLASS_TYPES | CLASS_VALUES,
};

enum value_source {
	FROM_NOTHING,
	FROM_ARGUMENT, /* of the USDT probe, or of the function in the C convention */
	FROM_RESULT,
	FROM_REGISTER,
	FROM_CONSTANT,
	FROM_ADDRESS, /* in the file: of the symbol `text`, or else `number` */
	FROM_SLOT,
	FROM_TEXT,   /* a fixed name */
	FROM_CALLER, /* how to find the caller from the probed instruction; see caller.h */
	FROM_UNKNOWN,
};

/* Names for the numbers from `first` up. A NULL entry, like a number outside, reads "unknown". */
struct labels {
	const char *const *names;
	u32 count;
	s32 first;
};

struct value {
	enum value_source source;
	s64 number;
	const char *text;
	u8 loads;		    /* each adds its offset, and then reads memory */
	s32 offsets[OPERAND_LOADS]; /* with no load, the first is still added */
	s8 size;		    /* as in struct operand; 0 keeps the source's own */
	struct labels labels;
};

#define VALUE(from, ...) ((struct value){.source = (from), __VA_ARGS__})
#define ARG(n, ...) VALUE(FROM_ARGUMENT, .number = (n), __VA_ARGS__)
#define RESULT(...) VALUE(FROM_RESULT, __VA_ARGS__)
#define REG(name, ...) VALUE(FROM_REGISTER, .text = (name), __VA_ARGS__)
#define CONSTANT(n, ...) VALUE(FROM_CONSTANT, .number = (s64)(n), __VA_ARGS__)
#define GLOBAL(symbol, ...) VALUE(FROM_ADDRESS, .text = (symbol), __VA_ARGS__)
#define ADDRESS(address, ...) VALUE(FROM_ADDRESS, .number = (s64)(address), __VA_ARGS__)
#define VARIABLE(slot, ...) VALUE(FROM_SLOT, .number = (slot), __VA_ARGS__)
#define TEXT(name) VALUE(FROM_TEXT, .text = (name))
#define UNKNOWN VALUE(FROM_UNKNOWN)
#define NOTHING VALUE(FROM_NOTHING)

/* To follow a source: ARG(0, FIELD(32)), or GLOBAL("heap", FIELD(0, 56), .size = 4). */
#define FIELD(...) .offsets = {__VA_ARGS__}, .loads = sizeof((s32[]){__VA_ARGS__}) / sizeof(s32)
#define LABELS(table) .labels = {(table), sizeof(table) / sizeof((table)[0])}

/* Entries of a table that hook_flatten() takes out. */
enum marker {
	MARKER_BLOCK_END = 0x80,
	MARKER_PLANNED,
};

struct hook_step {
	u8 action; /* or marker */
	u8 type;
	u16 flags;
	union {
		u8 tag, slot, skip;
	};
	struct value a, b, c;
};

#define STEP(what, ...) ((struct hook_step){.action = (what), __VA_ARGS__})
#define BEGIN(span, name, ...) STEP(ACTION_BEGIN, .type = (span), .a = (name), __VA_ARGS__)
#define END(span, ...) STEP(ACTION_END, .type = (span), __VA_ARGS__)
#define DECLINE(span, ...) STEP(ACTION_DECLINE, .type = (span), __VA_ARGS__)
#define RENAME(span, name) STEP(ACTION_RENAME, .type = (span), .a = (name))
#define RETYPE(span) STEP(ACTION_RETYPE, .type = (span))
#define DISCARD(span) STEP(ACTION_DISCARD, .type = (span))
#define CHARGE(span) STEP(ACTION_CHARGE, .type = (span))
#define EXEMPT(span) STEP(ACTION_EXEMPT, .type = (span))
/* With `.c`, how long the runtime says that the stop has lasted, it can be told as that ends. */
#define STOPPED(name, ...) STEP(ACTION_STOPPED, .type = SPAN_PAUSE, .a = TEXT(name), __VA_ARGS__)
#define COLLECTION(...) STEP(ACTION_COLLECTION, __VA_ARGS__)
#define CYCLE_BEGIN(name, cause, ...) \
	STEP(ACTION_CYCLE_BEGIN, .a = (name), .b = (cause), __VA_ARGS__)
#define CYCLE_END(...) STEP(ACTION_CYCLE_END, __VA_ARGS__)
#define CAUSE(cause) STEP(ACTION_CAUSE, .a = (cause))
#define HEAP(before, after, ...) STEP(ACTION_HEAP, .a = (before), .b = (after), __VA_ARGS__)
#define LIVE(kind, amount, ...) STEP(ACTION_LIVE, .type = (kind), .b = (amount), __VA_ARGS__)
#define COUNT(name, amount) STEP(ACTION_COUNT, .a = (name), .b = (amount))
/*
 * `walk` is from walker_finish(), or NOTHING for the thread alone; `.a` is its argument. A trigger
 * that is explicit is never sampled. Unless it is STEP_SHARED, LATE() is for the thread that stops
 * the others, and does nothing in a stop that has been prompt. A trigger whose argument has LABELS
 * waits for a collection whose cause has that number, on any thread.
 */
#define ORIGIN(kind, walk, ...) STEP(ACTION_ORIGIN, .type = (kind), .c = (walk), __VA_ARGS__)
#define TRIGGER(walk, is_explicit, ...) \
	ORIGIN(ORIGIN_TRIGGER, walk, .b = (is_explicit), __VA_ARGS__)
#define LATE(walk, ...) ORIGIN(ORIGIN_LATE, walk, __VA_ARGS__)
#define ALLOCATION(walk, bytes, ...) ORIGIN(ORIGIN_ALLOCATION, walk, .b = (bytes), __VA_ARGS__)
/* The walk reports with walker_past_span(). `.a` is its argument, and `.b` a register it reads. */
#define PAST(span, walk, ...) STEP(ACTION_PAST, .type = (span), .c = (walk), __VA_ARGS__)
#define SET(variable, value, ...) STEP(ACTION_SET, .slot = (variable), .a = (value), __VA_ARGS__)

/* WHEN(condition, step, ...) runs the steps only if the condition holds. Blocks nest. */
#define WHEN(condition, ...) condition, __VA_ARGS__, STEP(MARKER_BLOCK_END)
#define CONDITION(comparison, left, right, ...) \
	STEP(ACTION_IF, .type = (comparison), .a = (left), .b = (right), __VA_ARGS__)
#define EQUAL(left, right) CONDITION(IF_EQUAL, left, right)
#define DIFFERENT(left, right) CONDITION(IF_DIFFERENT, left, right)
#define LESS(left, right) CONDITION(IF_LESS, left, right)
#define ANY_BIT(value, mask) CONDITION(IF_ANY_BIT, value, mask)
#define NO_BIT(value, mask) CONDITION(IF_NO_BIT, value, mask)
#define IN_SET(value, low, high) CONDITION(IF_IN_SET, value, low, .c = (high))
#define IS_OPEN(span) CONDITION(IF_OPEN, CONSTANT(span), NOTHING)
#define IS_CLOSED(span) CONDITION(IF_CLOSED, CONSTANT(span), NOTHING)
#define IS_OUTERMOST(span) CONDITION(IF_OUTERMOST, CONSTANT(span), NOTHING)
#define IS_MAIN_THREAD CONDITION(IF_MAIN_THREAD, NOTHING, NOTHING)
#define WOULD_END(span, tag) CONDITION(IF_ENDS, CONSTANT(span), CONSTANT(tag))
/* Decided when the plan is built, so it costs no step: the block is kept or left out. */
#define PLANNED(holds) STEP(MARKER_PLANNED, .type = !!(holds))

#define UNCONFIRMED_LAYOUT "the code of this build does not show where it keeps it"
#define UNCHECKED_LAYOUT "no test has checked where this version keeps it"

struct hook {
	const char *purpose; /* for `gcbpf list` */
	/* Where: one of these. */
	const char *usdt;   /* "provider:probe" */
	const char *symbol; /* a pattern, as for image_symbols() */
	u64 address; /* with `size`, of a function; without, of the very instruction to probe */
	u64 size;
	const char *found_as; /* what `gcbpf list` calls that address */
	unsigned int classes; /* attached if any of them is chosen; 0 means CLASS_SPANS */
	bool optional;
	/* Probe the function's exits. One that is a tail call fires before the callee has run. */
	bool at_returns;
	bool on_goroutine; /* as in struct site */
	struct hook_step steps[HOOK_STEPS];
};

/* Adds steps at the end, as in HOOK_APPEND(&hook, WHEN(...), END(...)). */
void hook_append(struct hook *hook, const struct hook_step *steps, size_t count);
#define HOOK_APPEND(hook, ...)                               \
	hook_append(hook, (struct hook_step[]){__VA_ARGS__}, \
		    sizeof((struct hook_step[]){__VA_ARGS__}) / sizeof(struct hook_step))

/* Puts all of its steps in one block. */
void hook_enclose(struct hook *hook, struct hook_step condition);

/* How many of a site's SITE_STEPS it can take. */
u32 hook_length(const struct hook *hook);

/* Turns its blocks into skips, and drops empty ones. Returns what is wrong with it, or NULL. */
const char *hook_flatten(struct hook *hook);

#endif
