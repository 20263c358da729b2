/*
 * Hooks the true end of a function that ends in a tail call, as `mark(); sweep();` does.
 *
 * The jump notes the stack pointer in a variable. The callee's returns then run the hook's steps
 * only at that stack pointer, so its other callers do not count.
 */
#ifndef RESOLVE_TAIL_H
#define RESOLVE_TAIL_H

#include "resolve/planner.h"

/*
 * As planner_add(), for one hook with `symbol` and `at_returns`. `slot` is a thread variable.
 * Following a tail call takes two more steps.
 * Sets `*is_early` if a tail call cannot be followed, so that the hook fires before the callee.
 */
bool tail_add(struct planner *planner, const struct hook *hook, u8 slot, bool *is_early);

/* A span for each call of a function. `tag` is from 1 to VARIABLES - 1, and is the span's own. */
bool tail_add_span(struct planner *planner, const char *symbol, u8 type, const char *name, u8 tag);

#endif
