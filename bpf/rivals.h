/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Who had a CPU while a thread waited for it, from the last few turns on that CPU. */
#ifndef GCBPF_BPF_RIVALS_H
#define GCBPF_BPF_RIVALS_H

#include "ledger.h"

#define TURNS 8
#define SHORTEST_TURN_NS (20 * NS_PER_US)

struct turn {
	u64 start_ns, end_ns;
	u64 name[COMM_SIZE / sizeof(u64)];
	int tgid; /* 0 for idleness */
};

struct turns {
	u64 last_switch_ns;
	u64 count;
	struct turn recent[TURNS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct turns);
} cpu_turns SEC(".maps");

static __always_inline struct turns *rivals_turns(void)
{
	u32 only = 0;

	return bpf_map_lookup_elem(&cpu_turns, &only);
}

static __always_inline void rivals_end_turn(struct task_struct *task, u64 now_ns)
{
	struct turns *turns = rivals_turns();
	struct turn *turn;

	if (!turns)
		return;
	if (now_ns - turns->last_switch_ns >= SHORTEST_TURN_NS) {
		turn = &turns->recent[state_index(turns->count++ % TURNS, TURNS)];
		turn->start_ns = turns->last_switch_ns;
		turn->end_ns = now_ns;
		turn->tgid = task->tgid;
		turn->name[0] = turn->name[1] = 0;
		BPF_CORE_READ_STR_INTO(&turn->name, task, group_leader, comm);
	}
	turns->last_switch_ns = now_ns;
}

/* By name, so that a pool of workers or a stream of compilers adds up to one cause. */
VERIFIED_ONCE int rivals_blame_turn(struct ledger *ledger, const struct turn *turn, int own_tgid,
				    u64 ns)
{
	struct culprit culprit = {.id = RIVAL_OWN};

	if (!turn || !turn->tgid)
		return 0;
	if (turn->tgid != own_tgid)
		culprit.id = state_mix(state_mix(0, turn->name[0]), turn->name[1]) >> 32 | 2;
	__builtin_memcpy(culprit.comm, turn->name, COMM_SIZE);
	return ledger_blame(ledger, &culprit, ns, true);
}

/* Shares out a wait that has just ended. The turns that are remembered stand for all of it. */
VERIFIED_ONCE int rivals_blame(struct ledger *ledger, int own_tgid, u64 wait_ns)
{
	struct turns *turns = rivals_turns();
	u64 from_ns, known_ns, share;

	if (!turns || wait_ns < SHORTEST_TURN_NS)
		return 0;
	known_ns = turns->last_switch_ns -
		   turns->recent[state_index(turns->count % TURNS, TURNS)].start_ns;
	known_ns = known_ns < wait_ns ? known_ns : wait_ns;
	from_ns = turns->last_switch_ns - known_ns;
	share = wait_ns * LEDGER_ONE / (known_ns | 1);
	for (int i = 0; i < TURNS; i++) {
		const struct turn *turn = &turns->recent[i];
		u64 start_ns = turn->start_ns > from_ns ? turn->start_ns : from_ns;

		if (turn->end_ns > start_ns)
			rivals_blame_turn(ledger, turn, own_tgid,
					  (turn->end_ns - start_ns) * share / LEDGER_ONE);
	}
	return 0;
}

#endif
