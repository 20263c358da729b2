/* Why pauses took as long as they did: one of them, or the sum of many. */
#ifndef MODEL_EXPLAIN_H
#define MODEL_EXPLAIN_H

#include "explanation.h"

#define RANKING_SIZE 8
#define OWN_THREADS "its own threads" /* as a competitor */

struct ranked {
	char name[NAME_SIZE];
	u64 ns;
	struct task_time task;
};

/* The largest few of something, largest first. An unused entry has no time. */
struct ranking {
	struct ranked items[RANKING_SIZE];
};

struct explanation {
	u64 pauses; /* 0 if there is nothing to tell */
	u64 ns[ACTIVITIES];
	u64 fault_io_ns; /* a part of ACTIVITY_FAULT */
	u64 cpu_ns;
	u64 switches, minor_faults, major_faults;
	u64 quota_ns, period_ns; /* the cgroup's CPU limit, or 0 */
	u32 threads;		 /* the most that ran in one pause */
	struct ranking syscalls;
	struct ranking competitors;  /* the processes that had the CPU */
	struct ranking late_threads; /* where reaching the safepoint took most of the pause */
};

void explain_rank(struct ranking *ranking, struct ranked item);
void explain_merge(struct explanation *into, const struct explanation *from);
u64 explain_blocked_ns(const struct explanation *explanation);
u64 explain_wall_ns(const struct explanation *explanation);

/* As in the JSON: "running", "waiting", "throttled", "disk", "fault", "reclaim", ... */
const char *explain_activity_name(enum activity activity);

#endif
