/* Cycles, causes and heap sizes of a stripped JVM, from the probes of its memory pools. */
#ifndef RUNTIMES_HOTSPOT_POOLS_H
#define RUNTIMES_HOTSPOT_POOLS_H

#include "runtimes/hotspot_causes.h"

/* Zeroed, and kept until the hooks have been added. */
struct pool_names {
	const char *kinds[128];
	struct causes causes;
};

/* Appends steps to the hooks for a stop's beginning and its end. The END must follow. */
bool hotspot_pools_plan(struct planner *planner, struct pool_names *names, struct hook *begin,
			struct hook *end);

#endif
