/*
 * Builds a walk (include/walk.h). Each call adds ops to the plan, and runs only when a hook is hit:
 *
 *	struct walker *w = walker_new(planner);
 *	struct word frame = walker_variable(w, walker_slot(w, registers_named("rbp")));
 *
 *	WALKER_LOOP(w) {
 *		walker_break_if(w, frame, WALK_IF_EQUAL, WORD(0));
 *		struct word method = walker_load(w, frame, METHOD, 8);
 *
 *		WALKER_FRAME(w, method, walker_load(w, frame, POSITION, 4))
 *			walker_bytes(w, walker_load(w, method, NAME, 8), WORD(64));
 *		walker_assign(w, frame, walker_load(w, frame, 0, 8));
 *	}
 *	hook.steps[0] = TRIGGER(walker_finish(w), CONSTANT(false));
 *
 * Conditions and loops in C are settled when the plan is built. Never leave a block by `break` or
 * `return`. A word that is made in a block is gone at its end. An op costs about 10 ns and a load
 * 20, or far more if it misses the cache, so read fields that lie together in one load.
 */
#ifndef RESOLVE_WALKER_H
#define RESOLVE_WALKER_H

#include "resolve/hook.h"

struct planner;

/* A register and a constant, which is added for free. */
struct word {
	u8 reg;
	s32 plus;
};
#define WORD(number) ((struct word){0, (number)})
#define WALKER_ARGUMENT ((struct word){WALK_ARGUMENT_REGISTER})

struct walker *walker_new(struct planner *planner);

/* Frees it, and returns what TRIGGER(), LATE() and ALLOCATION() take, any number of times. */
struct value walker_finish(struct walker *walker);

static inline struct word walker_plus(struct word word, s32 number)
{
	return (struct word){word.reg, word.plus + number};
}

struct word walker_constant(struct walker *walker, u64 number);
struct word walker_slot(struct walker *walker, int slot);
struct word walker_address(struct walker *walker, u64 address_in_file);
struct word walker_parameter(struct walker *walker, u32 index); /* 0 until it has been set */

/* From WALK_ADD to WALK_SHIFT_RIGHT, or WALK_DIGEST. */
struct word walker_do(struct walker *walker, struct word a, enum walk_code code, struct word b);

/*
 * A negative size is signed. A load that fails ends the stack with an unknown frame, or within a
 * description ends that as incomplete. The `try` form gives 0.
 */
struct word walker_load_at(struct walker *walker, struct word base, struct word offset, s8 size);
struct word walker_load(struct walker *walker, struct word base, s32 offset, s8 size);
struct word walker_try_load(struct walker *walker, struct word base, s32 offset, s8 size);

/* LEB128 at a variable, which is moved past it. */
struct word walker_load_varint(struct walker *walker, struct word cursor);
/* Among up to WALK_COUNTED_BYTES, in characters of one byte or two. -1 if they are unreadable. */
struct word walker_count_newlines(struct walker *walker, struct word address, struct word size,
				  s8 unit);

struct word walker_variable(struct walker *walker, struct word first);
void walker_assign(struct walker *walker, struct word variable, struct word value);

/* Each takes a block. `test` is from WALK_IF_EQUAL to WALK_IF_NO_BIT. */
#define WALKER_IF(walker, a, test, b) for (walker_open_if(walker, a, test, b); walker_in(walker);)
#define WALKER_LOOP(walker) for (walker_open_loop(walker); walker_in(walker);)
/* Reports a frame of up to WALK_WORDS words. The block is its description. */
#define WALKER_FRAME(walker, ...) \
	for (walker_open_frame(walker, (struct word[WALK_WORDS]){__VA_ARGS__}); walker_in(walker);)

void walker_else(struct walker *walker); /* directly within the block of a WALKER_IF */
/* Of the innermost loop, which must not be outside the description that they are in. */
void walker_break_if(struct walker *walker, struct word a, enum walk_code test, struct word b);
void walker_continue_if(struct walker *walker, struct word a, enum walk_code test, struct word b);
void walker_break(struct walker *walker);

/* The fields of a description. */
void walker_number(struct walker *walker, struct word number);
void walker_bytes(struct walker *walker, struct word address, struct word size);

/* WALK_END, WALK_CUT, WALK_UNKNOWN_FRAME, WALK_CANCEL or a WALK_SET_. Not in a description. */
void walker_tell(struct walker *walker, enum walk_code code, struct word value);

/* For PAST(), in the order of their starts, and by the clock of SLOT_NOW. */
void walker_past_span(struct walker *walker, struct word name, struct word start, struct word end);

/* Keeps a word for later steps and hits. `slot` is a thread variable. */
void walker_keep(struct walker *walker, int slot, struct word value);

/* For the macros. */
void walker_open_if(struct walker *walker, struct word a, enum walk_code test, struct word b);
void walker_open_loop(struct walker *walker);
void walker_open_frame(struct walker *walker, const struct word words[WALK_WORDS]);
bool walker_in(struct walker *walker);

#endif
