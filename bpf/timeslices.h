/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Who had a CPU while a thread waited for it, from the last few slices on that CPU. */
#ifndef GCBPF_BPF_TIMESLICES_H
#define GCBPF_BPF_TIMESLICES_H

#include "breakdown.h"
#include "identity.h"

#define SLICES 8
#define SHORTEST_SLICE_NS (20 * NS_PER_US)

struct timeslice {
	u64 start_ns, end_ns;
	u64 name[COMM_SIZE / sizeof(u64)];
	int tgid; /* 0 for idleness */
	u32 pid;  /* as the user sees it */
};

struct timeslices {
	u64 last_switch_ns;
	u64 count;
	struct timeslice recent[SLICES];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct timeslices);
} cpu_timeslices SEC(".maps");

static __always_inline struct timeslices *timeslices_of_cpu(void)
{
	u32 only = 0;

	return bpf_map_lookup_elem(&cpu_timeslices, &only);
}

static __always_inline void timeslices_end(struct task_struct *task, u64 now_ns)
{
	struct timeslices *slices = timeslices_of_cpu();
	struct timeslice *slice;

	if (!slices)
		return;
	if (now_ns - slices->last_switch_ns >= SHORTEST_SLICE_NS) {
		slice = &slices->recent[state_index(slices->count++ % SLICES, SLICES)];
		slice->start_ns = slices->last_switch_ns;
		slice->end_ns = now_ns;
		slice->tgid = task->tgid;
		slice->pid = identity_pid(task);
		slice->name[0] = slice->name[1] = 0;
		BPF_CORE_READ_STR_INTO(&slice->name, task, group_leader, comm);
	}
	slices->last_switch_ns = now_ns;
}

/* By name, so that a pool of workers or a stream of compilers adds up to one cause. */
VERIFIED_ONCE int timeslices_credit(struct time_breakdown *breakdown, const struct timeslice *slice,
				    int own_tgid, u64 ns)
{
	struct contributor contributor = {.id = COMPETITOR_OWN, .ns = ns};

	if (!slice || !slice->tgid)
		return 0;
	if (slice->tgid != own_tgid) {
		contributor.task = (struct task_time){.ns = slice->pid ? ns : 0, .id = slice->pid};
		contributor.id = state_mix(state_mix(0, slice->name[0]), slice->name[1]) >> 32 | 2;
	}
	__builtin_memcpy(contributor.comm, slice->name, COMM_SIZE);
	return breakdown_credit(breakdown, &contributor, BREAKDOWN_ONE, true);
}

/* Shares out a wait that has just ended. The slices that are remembered stand for all of it. */
VERIFIED_ONCE int timeslices_share_wait(struct time_breakdown *breakdown, int own_tgid, u64 wait_ns)
{
	struct timeslices *slices = timeslices_of_cpu();
	u64 from_ns, known_ns, share;

	if (!slices || wait_ns < SHORTEST_SLICE_NS)
		return 0;
	known_ns = slices->last_switch_ns -
		   slices->recent[state_index(slices->count % SLICES, SLICES)].start_ns;
	known_ns = known_ns < wait_ns ? known_ns : wait_ns;
	from_ns = slices->last_switch_ns - known_ns;
	share = wait_ns * BREAKDOWN_ONE / (known_ns | 1);
	/* Oldest first: a process's slices add up only if no namesake's comes between them. */
	for (int i = 0; i < SLICES; i++) {
		const struct timeslice *slice =
			&slices->recent[state_index((slices->count + i) % SLICES, SLICES)];
		u64 start_ns = slice->start_ns > from_ns ? slice->start_ns : from_ns;

		if (slice->end_ns > start_ns)
			timeslices_credit(breakdown, slice, own_tgid,
					  (slice->end_ns - start_ns) * share / BREAKDOWN_ONE);
	}
	return 0;
}

#endif
