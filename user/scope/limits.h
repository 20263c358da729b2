/* What a process's cgroups and its host allow it. All of this is for a worker. */
#ifndef SCOPE_LIMITS_H
#define SCOPE_LIMITS_H

#include "model/vitals.h"

/* The lowest CPU limit above a process. It has no pointers, and starts as zeros. */
struct quota {
	char stat_path[512]; /* empty if there is no limit */
	bool is_v2, was_read;
	u64 quota_us, period_us;
	u64 periods, throttled_ns; /* the cgroup's counts of throttling, as last read */
};

/* Fills in the limits on memory and CPUs, and how much memory is left. */
void limits_read(u32 pid, struct vitals *vitals, struct quota *quota);

/* The wall time for which the quota has stopped the cgroup since the last call. */
u64 limits_throttled_ns(struct quota *quota);

#endif
