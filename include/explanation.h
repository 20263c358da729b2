/* Why one pause took as long as it did, as the kernel side reports it. */
#ifndef GCBPF_EXPLANATION_H
#define GCBPF_EXPLANATION_H

#include "types.h"

enum activity {
	ACTIVITY_RUNNING,
	ACTIVITY_WAITING, /* for a CPU */
	ACTIVITY_THROTTLED,
	ACTIVITY_DISK,	/* the blocked ones start here */
	ACTIVITY_FAULT, /* or any other way into the kernel but a system call */
	ACTIVITY_RECLAIM,
	ACTIVITY_SYSCALL,
	ACTIVITY_SIGNAL,
	ACTIVITIES,
	ACTIVITY_FIRST_BLOCKED = ACTIVITY_DISK,
};

#define BREAKDOWN_CONTRIBUTORS 3
#define STACK_FRAMES 24

#define COMPETITOR_OWN 1 /* another thread of the process that is pausing */

/* One of the processes or threads that share a name, and time that was surely its own. */
struct task_time {
	u64 ns;
	u64 id; /* 0 if unknown */
};

static inline void explanation_merge_task(struct task_time *into, struct task_time from)
{
	if (into->id == from.id)
		into->ns += from.ns;
	else if (into->ns < from.ns)
		*into = from;
}

/* A system call, by its number + 1, or a program, by a hash of its name. */
struct contributor {
	u64 ns;
	struct task_time task;
	u32 id; /* 0 in a free entry */
	char comm[COMM_SIZE];
};

/* Where a stretch of wall time went. */
struct time_breakdown {
	u64 ns[ACTIVITIES];
	u64 fault_io_ns; /* a part of ACTIVITY_FAULT */
	struct contributor syscalls[BREAKDOWN_CONTRIBUTORS];
	struct contributor competitors[BREAKDOWN_CONTRIBUTORS];
	u64 longest_block_ns;
	s64 longest_block_stack; /* in the stack map; negative if there is none */
	u64 quota_ns, period_ns; /* of the limit that throttled it */
};

struct raw_explanation {
	struct time_breakdown breakdown;
	u64 switches, minor_faults, major_faults;
	u32 threads; /* that ran */
	u32 late_tid;
	char late_comm[COMM_SIZE];
};

#endif
