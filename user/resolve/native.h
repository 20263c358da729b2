/*
 * Walks by frame pointers, for code that is named from its file: Go's, and native code.
 *
 * The kernel side cannot tell whether a function keeps a frame pointer, and goes on while the chain
 * is plausible. Naming can, and ends the stack after the first function that does not.
 */
#ifndef RESOLVE_NATIVE_H
#define RESOLVE_NATIVE_H

#include "resolve/planner.h"
#include "resolve/walker.h"

/* The words of a frame. */
enum {
	NATIVE_ADDRESS, /* within its instruction */
	NATIVE_VERSION, /* see WALK_CODE_VERSION; its lowest bits are an enum native_role */
	NATIVE_CODE,	/* the eight bytes that end at that address, or 0 if they were not read */
};

enum native_role {
	NATIVE_CALLING,
	NATIVE_COLLECTING,  /* the collector's own code, whose caller was found by table */
	NATIVE_INTERRUPTED, /* at an arbitrary line, which is left out */
	NATIVE_ROLE_MASK,
};

/* What each step must pass to these two: TRIGGER(walk, ..., NATIVE_PLACE). */
#define NATIVE_PLACE .a = VALUE(FROM_CALLER)

/* Where the application asks for a collection, on any thread; and before a pause or cycle begins.
 */
#define NATIVE_REQUEST(walk) TRIGGER(walk, CONSTANT(true), NATIVE_PLACE, .flags = STEP_SHARED)
#define NATIVE_SAMPLE(walk) \
	TRIGGER(walk, NOTHING, NATIVE_PLACE, .flags = STEP_SAMPLED | STEP_IMPLIED)

/*
 * From the probed instruction. `calls` (of struct decoded, or NULL) are those within the collector
 * that lead there, which are passed even without frame pointers.
 */
struct value native_walk(struct planner *planner, const GArray *calls);
/* From its caller, for Go, which always keeps frame pointers. It ends as walker_finish(). */
struct value native_finish_go(struct walker *walker);

/* For a walk that starts in another way. `returns` and `frame` are variables. */
void native_add_frame(struct walker *walker, struct word address, enum native_role role);
void native_add_go_callers(struct walker *walker, struct word returns, struct word frame);

#endif
