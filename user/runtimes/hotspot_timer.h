/* The phases that a collector keeps in its GCTimer, for Flight Recorder. */
#ifndef RUNTIMES_HOTSPOT_TIMER_H
#define RUNTIMES_HOTSPOT_TIMER_H

#include "resolve/planner.h"

#define HOTSPOT_TIMER_PAUSE_END "_ZN7GCTimer21register_gc_pause_endE*"
#define HOTSPOT_TIMER_PARTITIONS 40 /* in a GCTimer */

bool hotspot_timer_is_known(const struct planner *planner);

/*
 * Walks for PAST(). Their argument is the timer's TimePartitions, and they run at a call whose
 * argument 1 is the time. One has the phases of the last pause, and one the concurrent ones.
 */
struct value hotspot_timer_pause_walk(struct planner *planner);
struct value hotspot_timer_concurrent_walk(struct planner *planner);

#endif
