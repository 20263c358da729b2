/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Spans that the runtime has timed itself. One hit reads any number of them with a walk, and then
 * begins and ends each as if at its own time. They nest as their times do.
 */
#ifndef GCBPF_BPF_PAST_H
#define GCBPF_BPF_PAST_H

#include "spans.h"

enum past_move {
	PAST_DONE,
	PAST_GOES_ON,
	PAST_BEGINS_ONE,
	PAST_ENDS_ONE,
};

static __always_inline u8 past_type(const struct step *step)
{
	return step->type == SPAN_PHASE ? SPAN_PAUSE : step->type;
}

/* Phases need their stop, and other spans their cycle: what began before that was not watched. */
VERIFIED_ONCE int past_prepare(struct thread *thread, struct past *past, const struct step *step)
{
	const struct open_cycle *cycle;
	struct stack *stack;

	if (!thread || !past || !step)
		return false;
	stack = commit_stack(thread, past_type(step));
	if (step->type == SPAN_PHASE) {
		const struct frame *parent = spans_innermost(thread, stack);

		if (!parent)
			return false;
		past->at_ns = parent->start_ns;
	} else {
		cycle = cycles_current(thread);
		if (!cycle)
			return false;
		past->at_ns = cycle->start_ns;
	}
	past->count = past->next = past->open = 0;
	past->ends_ns[0] = thread->now_ns;
	return true;
}

/* Sets the thread's clock to the next begin or end. It never runs back, whatever the target says.
 */
VERIFIED_ONCE int past_advance(struct thread *thread, struct past *past, const struct step *step)
{
	const struct past_span *span;
	u64 limit_ns;

	if (!thread || !past || !step)
		return PAST_DONE;
	span = &past->spans[state_index(past->next, WALK_PAST_SPANS)];
	limit_ns = past->ends_ns[state_index(past->open, SPAN_DEPTH + 1)];
	if (past->next >= past->count || span->start_ns >= limit_ns) {
		thread->now_ns = past->at_ns = limit_ns;
		if (!past->open)
			return PAST_DONE;
		past->open--;
		return PAST_ENDS_ONE;
	}
	past->next++;
	if (span->start_ns < past->at_ns || span->end_ns < span->start_ns)
		return PAST_GOES_ON;
	if (commit_stack(thread, past_type(step))->depth >= SPAN_DEPTH) {
		rows_count_gaps(thread, GAP_TOO_DEEP, 1);
		return PAST_GOES_ON;
	}
	thread->now_ns = past->at_ns = span->start_ns;
	past->ends_ns[state_index(++past->open, SPAN_DEPTH + 1)] =
		span->end_ns < limit_ns ? span->end_ns : limit_ns;
	past->name = operands_string(thread, span->name);
	return PAST_BEGINS_ONE;
}

VERIFIED_ONCE int past_replay(struct thread *thread, const struct step *step)
{
	struct walk *walk = state_create(&walks, bpf_get_current_task_btf());
	struct past *past = state_create(&pasts, bpf_get_current_task_btf());

	if (!walk || !past) {
		state_count_lost();
		return 0;
	}
	if (!thread || !step || !past_prepare(thread, past, step))
		return 0;
	walk->sends = false;
	__builtin_memset(walk->block_addresses, 0, sizeof(walk->block_addresses));
	walking_run(thread, walk, step->c.offset, operands_number(thread, &step->a));
	for (int i = 0; i <= 2 * WALK_PAST_SPANS; i++) {
		const int move = past_advance(thread, past, step);

		if (move == PAST_DONE)
			break;
		if (move == PAST_BEGINS_ONE)
			spans_push(thread, step, past_type(step), past->name);
		else if (move == PAST_ENDS_ONE)
			spans_pop(thread, past_type(step));
	}
	return 0;
}

#endif
