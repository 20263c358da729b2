/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Spans that pair by a key, so that they can end on another thread. They have no phases. */
#ifndef GCBPF_BPF_KEYED_H
#define GCBPF_BPF_KEYED_H

#include "commit.h"
#include "open_stops.h"

#define KEY_IN_USE 1ULL /* a bit of every key */
#define KEY_ENDING 2ULL /* in place of its key, while one thread reads a span */

static __always_inline u64 keyed_key(struct thread *thread, const struct step *step)
{
	u64 key = state_mix(step->type, thread->identity);

	if (step->c.form != FORM_ABSENT)
		key = state_mix(key, operands_number(thread, &step->c));
	return state_mix(key, operands_number(thread, &step->b)) | KEY_IN_USE;
}

static __always_inline void keyed_free(struct keyed_span *span, u64 key)
{
	open_stops_hide(key);
	span->start_ns = 0;
	__sync_lock_test_and_set(&span->key, 0);
}

/* Replaces the first `old` key with `new`, and returns where it was, or -1. */
VERIFIED_ONCE int keyed_swap(struct process *process, u64 old, u64 new)
{
	for (int i = 0; process && i < KEYED_SPANS; i++)
		if (process->keyed[i].key == old &&
		    __sync_val_compare_and_swap(&process->keyed[i].key, old, new) == old)
			return i;
	return -1;
}

VERIFIED_ONCE int keyed_begin(struct thread *thread, const struct step *step)
{
	struct process *process = state_process();
	struct keyed_span *span;
	int found;
	u64 key;

	if (!thread || !step || !process)
		return 0;
	key = keyed_key(thread, step);
	found = keyed_swap(process, key, key);
	if (found >= 0)
		rows_count_gaps(thread, GAP_UNMATCHED, !(step->flags & STEP_RESTARTS));
	else
		found = keyed_swap(process, 0, key);
	if (found < 0) {
		/* Refusing would let abandoned spans block all later ones, so one gives way. */
		state_count_lost();
		found = (key >> 32) % KEYED_SPANS;
	}
	span = &process->keyed[state_index(found, KEYED_SPANS)];
	open_stops_hide(span->key);
	span->key = key;
	span->family = thread->family;
	span->name = operands_name(thread, &step->a);
	span->start_ns = thread->now_ns;
	if (step->type == SPAN_PAUSE)
		open_stops_show(thread, key, span->start_ns, span->name, SPAN_PAUSE);
	return 0;
}

VERIFIED_ONCE int keyed_end(struct thread *thread, const struct step *step)
{
	struct process *process = state_process();
	struct ended ended = {};
	struct keyed_span *span;
	int found;
	u64 key;

	if (!thread || !step || !process)
		return 0;
	key = keyed_key(thread, step);
	found = keyed_swap(process, key, KEY_ENDING);
	if (found < 0)
		return rows_count_gaps(thread, GAP_UNMATCHED, !(step->flags & STEP_OPTIONAL));
	span = &process->keyed[state_index(found, KEYED_SPANS)];
	ended.name = span->name;
	ended.path = state_mix(step->type, span->name);
	ended.end_ns = thread->now_ns;
	if ((step->flags & STEP_BEFORE_STOP) && thread->stop.open)
		ended.end_ns = thread->stacks[SPAN_PAUSE].frames[0].start_ns;
	if (ended.end_ns > span->start_ns)
		ended.duration_ns = ended.end_ns - span->start_ns;
	ended.type = step->type;
	keyed_free(span, key);
	if (step->type == SPAN_PAUSE || step->type == SPAN_OTHER_STOP)
		return commit_stop(thread, &ended, false);
	return commit_span(thread, &ended);
}

#endif
