/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Forgetting what began before a time when a process had no probes. Its end may have been missed,
 * and it would then pair with the end of a later span.
 *
 * Each thread also clears what its process shares, before it runs any step. If only the first did,
 * a second could meanwhile end one of the stale spans.
 */
#ifndef GCBPF_BPF_BLIND_H
#define GCBPF_BPF_BLIND_H

#include "spans.h"

/* These two return how many they dropped. */
VERIFIED_ONCE int blind_drop_keyed(struct keyed_span *span, u8 family, u64 since_ns)
{
	u64 key = span ? *(volatile u64 *)&span->key : 0;

	if (!span || !(key & KEY_IN_USE) || span->family != family || !span->start_ns ||
	    span->start_ns >= since_ns ||
	    __sync_val_compare_and_swap(&span->key, key, KEY_ENDING) != key)
		return 0;
	keyed_free(span, key);
	return 1;
}

VERIFIED_ONCE int blind_drop_cycle(struct open_cycle *cycle, u64 since_ns)
{
	u64 start_ns = cycle ? cycle->start_ns : 0;

	return cycle && start_ns && start_ns < since_ns &&
	       __sync_val_compare_and_swap(&cycle->start_ns, start_ns, 0) == start_ns;
}

VERIFIED_ONCE int blind_forget_shared(struct thread *thread, u64 since_ns)
{
	struct process *process = state_process();
	struct collector *collector;
	u32 dropped = 0;

	if (!thread || !process)
		return 0;
	collector = &process->collectors[state_index(thread->family, FAMILIES)];
	for (int i = 0; i < KEYED_SPANS; i++)
		dropped += blind_drop_keyed(&process->keyed[i], thread->family, since_ns);
	for (int i = 0; i < OPEN_CYCLES; i++)
		dropped += blind_drop_cycle(&collector->open_cycles[i], since_ns);
	if (collector->variables_set_ns < since_ns)
		__builtin_memset(collector->variables, 0, sizeof(collector->variables));
	return rows_count_gaps(thread, GAP_UNMATCHED, dropped);
}

/* `since_ns` is when the probes were all back. A span's phases go with it. */
VERIFIED_ONCE int blind_forget(struct thread *thread, u64 since_ns)
{
	if (!thread)
		return 0;
	thread->traced_since_ns = since_ns;
	for (int type = 0; type < STACKS; type++)
		if (thread->stacks[type].frames[0].start_ns < since_ns)
			spans_unwind(thread, type, 0, false);
	if (thread->variables_set_ns < since_ns)
		__builtin_memset(&thread->slots[SLOT_THREAD_VARIABLE], 0, VARIABLES * sizeof(u64));
	return blind_forget_shared(thread, since_ns);
}

#endif
