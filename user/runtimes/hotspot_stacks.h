/* Whose stack to take, and when: for triggers, late threads and allocations. */
#ifndef RUNTIMES_HOTSPOT_STACKS_H
#define RUNTIMES_HOTSPOT_STACKS_H

#include "runtimes/hotspot_causes.h"

/* The variables of the VM thread. A stop can hold several operations or collections. */
#define HELD SLOT_THREAD_VARIABLE /* the most that it has held so far */
#define CAUSE_SO_FAR (SLOT_THREAD_VARIABLE + 1)
#define GC_OPERATION (SLOT_THREAD_VARIABLE + 2) /* its address */
#define LATE_THREAD (SLOT_THREAD_VARIABLE + 3)
/* Above any state of a safepoint once the beginning of one has been seen, and until then 0. */
#define KNOWS_STOPS (SLOT_PROCESS_VARIABLE + 2)
enum {
	HELD_NOTHING,
	HELD_OTHER,
	HELD_GC,
	HELD_FULL_GC
};

/* Adds steps to the hooks for when all threads have stopped, and, before its END, for the end.
 * `stopped` is NULL after hotspot_stacks_plan_wakings(). */
void hotspot_stacks_plan_stop(struct planner *planner, const struct causes *causes,
			      struct hook *stopped, struct hook *end);

/* Takes late threads' stacks without a hook for when all have stopped. False if it cannot. */
bool hotspot_stacks_plan_wakings(struct planner *planner);

/* Adds the hooks that only stacks need. */
void hotspot_stacks_plan(struct planner *planner, const struct causes *causes);

/* In place of both, for a stripped file. Adds a step to the hook for the end, after its END. */
void hotspot_stacks_plan_probes(struct planner *planner, struct hook *end);

#endif
