/* Why one pause took as long as it did, as the kernel side reports it. */
#ifndef GCBPF_EXPLANATION_H
#define GCBPF_EXPLANATION_H

#include "types.h"

enum activity {
	ACTIVITY_RUNNING,
	ACTIVITY_WAITING, /* for a CPU */
	ACTIVITY_THROTTLED,
	ACTIVITY_DISK, /* the blocked ones start here */
	ACTIVITY_FAULT,
	ACTIVITY_RECLAIM,
	ACTIVITY_SYSCALL,
	ACTIVITY_SIGNAL,
	ACTIVITIES,
	ACTIVITY_FIRST_BLOCKED = ACTIVITY_DISK,
};

#define LEDGER_CULPRITS 3
#define STACK_FRAMES 24

#define RIVAL_OWN 1 /* another thread of the process that is pausing */

/* A system call, by its number + 1, or a program, by a hash of its name. Zero marks a free entry.
 */
struct culprit {
	u64 ns;
	u32 id;
	char comm[COMM_SIZE];
};

/* Where a stretch of wall time went. */
struct ledger {
	u64 ns[ACTIVITIES];
	struct culprit syscalls[LEDGER_CULPRITS];
	struct culprit rivals[LEDGER_CULPRITS];
	u64 longest_block_ns;
	s64 longest_block_stack; /* in the stack map; negative if there is none */
	u64 quota_ns, period_ns; /* of the limit that throttled it */
};

struct raw_explanation {
	struct ledger ledger;
	u64 switches, minor_faults, major_faults;
	u32 threads; /* that ran */
	u32 late_tid;
	char late_comm[COMM_SIZE];
};

#endif
