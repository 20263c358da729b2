/*
 * From JDK 13 the JVM keeps its own readings of the clock for the last stop. They include the way
 * into the first trap, which on a thread that has just woken can take longer than the stopping.
 */
#ifndef RUNTIMES_HOTSPOT_CLOCK_H
#define RUNTIMES_HOTSPOT_CLOCK_H

#include "resolve/planner.h"

struct stop_times {
	u64 began, synchronized, ended; /* the addresses of those globals */
};

/* `end` is the probe in SafepointTracing::end, or 0. --explain goes by its own clock. */
bool hotspot_clock_find(const struct planner *planner, u64 end, struct stop_times *times);

/* Gives the open stop those times. It overwrites CAUSE_SO_FAR and GC_OPERATION. */
void hotspot_clock_append(const struct image *image, const struct stop_times *times,
			  struct hook *end);

#endif
