/*
 * The language of the runtime tables in user/runtimes/. A hook says where to probe, and lists the
 * steps to run there. include/step.h says what each action does.
 */
#ifndef RESOLVE_HOOK_H
#define RESOLVE_HOOK_H

#include "step.h"

/* What --events chooses from. */
enum event_class {
	CLASS_SPANS = 1 << 0,
	CLASS_CHUNKS = 1 << 1, /* with allocations and allocators */
	CLASS_TYPES = 1 << 2,
	CLASS_VALUES = 1 << 3,
	CLASS_DETAIL = 1 << 4,	/* spans of a runtime that are too frequent to trace unasked */
	CLASS_OBJECTS = 1 << 5, /* a trap for each chunk operation */
	CLASS_LOADER = 1 << 6,	/* not the user's to choose: reports dlopen */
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
	FROM_TEXT, /* a fixed name */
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

struct hook_step {
	u8 action;
	u8 type;
	u8 flags;
	u8 tag;
	struct value a, b, c;
};

#define STEP(what, ...) ((struct hook_step){.action = (what), __VA_ARGS__})
#define BEGIN(span, name, ...) STEP(ACTION_BEGIN, .type = (span), .a = (name), __VA_ARGS__)
#define END(span, ...) STEP(ACTION_END, .type = (span), __VA_ARGS__)
#define RENAME(span, name) STEP(ACTION_RENAME, .type = (span), .a = (name))
#define RETYPE(span) STEP(ACTION_RETYPE, .type = (span))
#define DISCARD(span) STEP(ACTION_DISCARD, .type = (span))
#define STOPPED(name) STEP(ACTION_STOPPED, .type = SPAN_PAUSE, .a = TEXT(name))
#define COLLECTION(...) STEP(ACTION_COLLECTION, __VA_ARGS__)
#define CYCLE_BEGIN(name, cause, ...) \
	STEP(ACTION_CYCLE_BEGIN, .a = (name), .b = (cause), __VA_ARGS__)
#define CYCLE_END(...) STEP(ACTION_CYCLE_END, __VA_ARGS__)
#define CAUSE(cause) STEP(ACTION_CAUSE, .a = (cause))
#define HEAP(before, after) STEP(ACTION_HEAP, .a = (before), .b = (after))
#define COUNT(name, amount) STEP(ACTION_COUNT, .a = (name), .b = (amount))
#define SET(slot, value, ...) STEP(ACTION_SET, .tag = (slot), .a = (value), __VA_ARGS__)
/* Runs the next `steps` steps only if the comparison holds. */
#define WHEN(steps, left, comparison, ...) \
	STEP(ACTION_IF, .tag = (steps), .type = (comparison), .a = (left), __VA_ARGS__)
#define WHEN_OPEN(steps, span) WHEN(steps, CONSTANT(span), IF_OPEN)
#define WHEN_CLOSED(steps, span) WHEN(steps, CONSTANT(span), IF_CLOSED)

/* The tests check the offsets of runtimes' fields on this architecture alone. */
#ifdef __x86_64__
#define OFFSETS_ARE_CHECKED true
#else
#define OFFSETS_ARE_CHECKED false
#endif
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
	struct hook_step steps[SITE_STEPS];
};

#endif
