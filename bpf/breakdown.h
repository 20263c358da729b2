/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Arithmetic on breakdowns: where a stretch of a thread's wall time went. */
#ifndef GCBPF_BPF_BREAKDOWN_H
#define GCBPF_BPF_BREAKDOWN_H

#include "state.h"

#define BREAKDOWN_ONE (1ULL << 20) /* shares are fixed-point */

static __always_inline u64 breakdown_total(const struct time_breakdown *breakdown)
{
	u64 total = 0;

	for (int i = 0; i < ACTIVITIES; i++)
		total += breakdown->ns[i];
	return total;
}

static __always_inline u64 breakdown_own_threads_ns(const struct time_breakdown *breakdown)
{
	u64 ns = 0;

	for (int i = 0; i < BREAKDOWN_CONTRIBUTORS; i++)
		ns += breakdown->competitors[i].id == COMPETITOR_OWN ? breakdown->competitors[i].ns
								     : 0;
	return ns;
}

/* Adds `share` of a contributor's time. Only the largest contributors are kept. */
VERIFIED_ONCE int breakdown_credit(struct time_breakdown *breakdown,
				   const struct contributor *contributor, u64 share,
				   bool is_competitor)
{
	struct contributor *known, *least;
	struct task_time task;
	u64 ns;

	if (!breakdown || !contributor || !contributor->id)
		return 0;
	ns = contributor->ns * share / BREAKDOWN_ONE;
	task = contributor->task;
	task.ns = task.ns * share / BREAKDOWN_ONE;
	least = known = is_competitor ? breakdown->competitors : breakdown->syscalls;
	for (int i = 0; i < BREAKDOWN_CONTRIBUTORS; i++) {
		if (known[i].id == contributor->id) {
			known[i].ns += ns;
			explanation_merge_task(&known[i].task, task);
			return 0;
		}
		if (known[i].ns < least->ns)
			least = &known[i];
	}
	if (least->ns < ns) {
		*least = *contributor;
		least->ns = ns;
		least->task = task;
	}
	return 0;
}

static __always_inline void breakdown_add_syscall(struct time_breakdown *breakdown, s32 syscall,
						  u64 ns)
{
	struct contributor contributor = {.id = syscall + 1, .ns = ns};

	breakdown->ns[ACTIVITY_SYSCALL] += ns;
	breakdown_credit(breakdown, &contributor, BREAKDOWN_ONE, false);
}

static __always_inline void breakdown_note_block(struct time_breakdown *breakdown, u64 ns,
						 s64 stack)
{
	if (ns > breakdown->longest_block_ns) {
		breakdown->longest_block_ns = ns;
		breakdown->longest_block_stack = stack;
	}
}

/* Adds exactly `ns`, in the proportions of `model`. False if that is empty. */
VERIFIED_ONCE int breakdown_add_like(struct time_breakdown *breakdown,
				     const struct time_breakdown *model, u64 ns)
{
	u64 total, left = ns, share, largest = 0;

	if (!breakdown || !model)
		return false;
	total = breakdown_total(model);
	if (!total)
		return false;
	share = ns * BREAKDOWN_ONE / total;
	for (u64 i = 0; i < ACTIVITIES; i++) {
		u64 part = model->ns[i] * share / BREAKDOWN_ONE;

		part = part < left ? part : left; /* the model's thread may be running */
		breakdown->ns[i] += part;
		left -= part;
		if (model->ns[i] > total / ACTIVITIES)
			largest = i;
	}
	breakdown->ns[state_index(largest, ACTIVITIES)] += left;
	breakdown->fault_io_ns += model->fault_io_ns * share / BREAKDOWN_ONE;
	for (int i = 0; i < BREAKDOWN_CONTRIBUTORS; i++) {
		breakdown_credit(breakdown, &model->syscalls[i], share, false);
		breakdown_credit(breakdown, &model->competitors[i], share, true);
	}
	breakdown_note_block(breakdown, model->longest_block_ns < ns ? model->longest_block_ns : ns,
			     model->longest_block_stack);
	return true;
}

#endif
