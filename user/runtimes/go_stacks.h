/* The goroutines that hold up a stop, and those that allocate. */
#ifndef RUNTIMES_GO_STACKS_H
#define RUNTIMES_GO_STACKS_H

#include "resolve/gotable.h"
#include "resolve/planner.h"

/* While a stop waits for threads, this holds the time from which they are late. Otherwise 0. */
#define GO_LATE_FROM (SLOT_PROCESS_VARIABLE + 1)
#define GO_AWAIT_THREADS SET(GO_LATE_FROM, VARIABLE(SLOT_NOW), .b = CONSTANT(LATE_NS * 3 / 4))
#define GO_THREADS_STOPPED SET(GO_LATE_FROM, CONSTANT(0))

void go_stacks_plan_late(struct planner *planner, const struct gotable *table);

/* `walk` is from native_finish_go(). */
void go_stacks_plan_allocations(struct planner *planner, const struct gotable *table,
				struct value walk);

#endif
