/* Cycles, causes and heap sizes of a stripped JVM, from the probes of its memory pools. */
#ifndef RUNTIMES_HOTSPOT_POOLS_H
#define RUNTIMES_HOTSPOT_POOLS_H

#include "runtimes/hotspot_causes.h"

/* Zeroed, and kept until the hooks have been added. */
struct pool_names {
	const char *kinds[128];
	struct causes causes;
};

/* Adds steps to the hook for a stop's beginning, and for its end before the END. */
bool hotspot_pools_plan(struct planner *planner, struct pool_names *names, struct hook *begin,
			struct hook *end);

#endif
