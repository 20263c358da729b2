/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Arithmetic on ledgers: where a stretch of a thread's wall time went. */
#ifndef GCBPF_BPF_LEDGER_H
#define GCBPF_BPF_LEDGER_H

#include "state.h"

#define LEDGER_ONE (1ULL << 20) /* shares are fixed-point */

static __always_inline u64 ledger_total(const struct ledger *ledger)
{
	u64 total = 0;

	for (int i = 0; i < ACTIVITIES; i++)
		total += ledger->ns[i];
	return total;
}

static __always_inline u64 ledger_own_rivals_ns(const struct ledger *ledger)
{
	u64 ns = 0;

	for (int i = 0; i < LEDGER_CULPRITS; i++)
		ns += ledger->rivals[i].id == RIVAL_OWN ? ledger->rivals[i].ns : 0;
	return ns;
}

/* Keeps the largest culprits. */
VERIFIED_ONCE int ledger_blame(struct ledger *ledger, const struct culprit *culprit, u64 ns,
			       bool is_rival)
{
	struct culprit *known, *least;

	if (!ledger || !culprit || !culprit->id || !ns)
		return 0;
	least = known = is_rival ? ledger->rivals : ledger->syscalls;
	for (int i = 0; i < LEDGER_CULPRITS; i++) {
		if (known[i].id == culprit->id) {
			known[i].ns += ns;
			return 0;
		}
		if (known[i].ns < least->ns)
			least = &known[i];
	}
	if (least->ns < ns) {
		*least = *culprit;
		least->ns = ns;
	}
	return 0;
}

static __always_inline void ledger_add_syscall(struct ledger *ledger, s32 syscall, u64 ns)
{
	struct culprit culprit = {.id = syscall + 1};

	ledger->ns[ACTIVITY_SYSCALL] += ns;
	ledger_blame(ledger, &culprit, ns, false);
}

static __always_inline void ledger_note_block(struct ledger *ledger, u64 ns, s64 stack)
{
	if (ns > ledger->longest_block_ns) {
		ledger->longest_block_ns = ns;
		ledger->longest_block_stack = stack;
	}
}

/* Adds exactly `ns`, in the proportions of `model`. False if that is empty. */
VERIFIED_ONCE int ledger_add_like(struct ledger *ledger, const struct ledger *model, u64 ns)
{
	u64 total, left = ns, share, largest = 0;

	if (!ledger || !model)
		return false;
	total = ledger_total(model);
	if (!total)
		return false;
	share = ns * LEDGER_ONE / total;
	for (u64 i = 0; i < ACTIVITIES; i++) {
		u64 part = model->ns[i] * share / LEDGER_ONE;

		part = part < left ? part : left; /* the model's thread may be running */
		ledger->ns[i] += part;
		left -= part;
		if (model->ns[i] > total / ACTIVITIES)
			largest = i;
	}
	ledger->ns[state_index(largest, ACTIVITIES)] += left;
	for (int i = 0; i < LEDGER_CULPRITS; i++) {
		ledger_blame(ledger, &model->syscalls[i],
			     model->syscalls[i].ns * share / LEDGER_ONE, false);
		ledger_blame(ledger, &model->rivals[i], model->rivals[i].ns * share / LEDGER_ONE,
			     true);
	}
	ledger_note_block(ledger, model->longest_block_ns < ns ? model->longest_block_ns : ns,
			  model->longest_block_stack);
	return true;
}

#endif
