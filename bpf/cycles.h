/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Cycles, and the figures that belong to one: heap sizes and counts. A stop-the-world cycle lives
 * in its thread's `struct stop`. A concurrent one lives in the process, since any thread may end
 * it.
 */
#ifndef GCBPF_BPF_CYCLES_H
#define GCBPF_BPF_CYCLES_H

#include "origins.h"

/* The open cycle that this thread began last, or else the newest; -1 if none is open. */
VERIFIED_ONCE int cycles_find(struct collector *collector, u32 tid)
{
	u64 best_rank = 0;
	int best = -1;

	for (int i = 0; collector && i < OPEN_CYCLES; i++) {
		const struct open_cycle *cycle = &collector->open_cycles[i];
		u64 rank = cycle->start_ns | (u64)(cycle->tid == tid) << 63;

		if (cycle->start_ns && rank > best_rank) {
			best_rank = rank;
			best = i;
		}
	}
	return best;
}

static __always_inline struct open_cycle *cycles_current(const struct thread *thread)
{
	struct collector *collector = state_collector(thread);
	int found = cycles_find(collector, thread->tid);

	if (!collector || found < 0)
		return NULL;
	return &collector->open_cycles[state_index(found, OPEN_CYCLES)];
}

/* That of the current cycle, or NULL. */
static __always_inline struct raw_origin *cycles_trigger(const struct thread *thread)
{
	struct collector *collector = state_collector(thread);
	int found = cycles_find(collector, thread->tid);
	struct raw_origin *trigger;

	if (!collector || found < 0)
		return NULL;
	trigger = &collector->cycle_triggers[state_index(found, OPEN_CYCLES)];
	return trigger->weight ? trigger : NULL;
}

/* The number of the cycle that an event of this thread belongs to, or 0. */
VERIFIED_ONCE u32 cycles_number(struct thread *thread)
{
	struct open_cycle *cycle;

	if (!thread || !(settings.streams & STREAM_SPANS))
		return 0;
	if (thread->stop.open && thread->stop.cycle)
		return thread->stop.cycle;
	cycle = cycles_current(thread);
	return cycle ? cycle->number : 0;
}

static __always_inline u32 cycles_next_number(void)
{
	struct process *process = settings.streams & STREAM_SPANS ? state_process() : NULL;

	return process ? __sync_add_and_fetch(&process->cycles, 1) : 0;
}

VERIFIED_ONCE int cycles_commit(struct thread *thread, const struct open_cycle *cycle, u32 count)
{
	union row *row;
	u64 name;

	if (!thread || !cycle)
		return 0;
	name = cycle->name;
	row = rows_get_named(thread, &name, state_mix(0, cycle->cause), ROW_CYCLE);
	if (row) {
		row->cycle.name = name;
		row->cycle.cause = name == NAME_OTHER ? NAME_UNKNOWN : cycle->cause;
		__sync_fetch_and_add(&row->cycle.count, count);
		__sync_fetch_and_add(&row->cycle.sum_ns, thread->now_ns - cycle->start_ns);
	}
	if (settings.streams & STREAM_SPANS) {
		struct cycle_message *message = &thread->cycle_message;

		message->head = send_head(thread, MESSAGE_CYCLE);
		message->name = cycle->name;
		message->cause = cycle->cause;
		message->duration_ns = thread->now_ns - cycle->start_ns;
		message->heap_before = cycle->heap_before;
		message->heap_after = cycle->heap_after;
		message->cycle = cycle->number;
		message->count = count;
		send_event(message, sizeof(*message));
	}
	return 0;
}

static __always_inline void cycles_open(struct open_cycle *cycle, struct thread *thread,
					const struct step *step)
{
	cycle->name = operands_name(thread, &step->a);
	cycle->cause = operands_name(thread, &step->b);
	cycle->heap_before = cycle->heap_after = HEAP_UNKNOWN;
	cycle->number = cycles_next_number();
	cycle->tid = thread->tid;
	cycle->start_ns = thread->now_ns;
}

VERIFIED_ONCE int cycles_collection(struct thread *thread, const struct step *step, bool nested)
{
	struct open_cycle cycle = {};

	if (!thread || !step)
		return 0;
	cycles_open(&cycle, thread, step);
	if (!thread->stop.open || nested)
		return cycles_commit(thread, &cycle, 1);
	if (!thread->stop.collections++)
		thread->stop.cycle = cycle.number;
	thread->stop.cycle_name = cycle.name;
	if (cycle.cause)
		thread->stop.cause = cycle.cause;
	return 0;
}

VERIFIED_ONCE int cycles_begin(struct thread *thread, const struct step *step)
{
	struct collector *collector = thread ? state_collector(thread) : NULL;
	struct raw_origin *trigger;
	struct open_cycle *cycle;
	u64 oldest = 0;

	if (!step || !collector)
		return 0;
	for (int i = 1; i < OPEN_CYCLES; i++)
		if (collector->open_cycles[i].start_ns < collector->open_cycles[oldest].start_ns)
			oldest = i;
	oldest = state_index(oldest, OPEN_CYCLES);
	cycle = &collector->open_cycles[oldest];
	trigger = &collector->cycle_triggers[oldest];
	if (cycle->start_ns && !(step->flags & STEP_OPTIONAL))
		rows_count_gaps(thread, GAP_UNMATCHED, 1);
	cycles_open(cycle, thread, step);
	origins_claim(thread, trigger, cycle->name, cycle->cause);
	origins_charge(thread, trigger, 0, CHARGE_COUNTS);
	return 0;
}

VERIFIED_ONCE int cycles_end(struct thread *thread, const struct step *step)
{
	struct open_cycle *cycle;

	if (!thread || !step)
		return 0;
	cycle = cycles_current(thread);
	if (!cycle)
		return rows_count_gaps(thread, GAP_UNMATCHED, !(step->flags & STEP_OPTIONAL));
	cycles_commit(thread, cycle, 1);
	cycle->start_ns = 0;
	return 0;
}

VERIFIED_ONCE u64 cycles_heap_size(struct thread *thread, const struct operand *operand)
{
	u64 bytes;

	if (!thread || !operand || operand->form == FORM_ABSENT)
		return HEAP_UNKNOWN;
	thread->unreadable = false;
	bytes = operands_number(thread, operand);
	return thread->unreadable ? HEAP_UNKNOWN : bytes;
}

/* Keeps the first size before and the last size after. */
static __always_inline void cycles_note_heap(u64 *kept_before, u64 *kept_after, u64 before,
					     u64 after)
{
	if (*kept_before == HEAP_UNKNOWN)
		*kept_before = before;
	if (after != HEAP_UNKNOWN)
		*kept_after = after;
}

VERIFIED_ONCE int cycles_commit_heap(struct thread *thread, u64 before, u64 after)
{
	union row *row;

	if (!thread || after == HEAP_UNKNOWN)
		return 0;
	row = rows_get(thread, ROW_HEAP, true);
	if (!row)
		return 0;
	row->heap.before = before;
	row->heap.after = after;
	if (before != HEAP_UNKNOWN && before > after)
		__sync_fetch_and_add(&row->heap.reclaimed, before - after);
	return 0;
}

VERIFIED_ONCE int cycles_commit_live(struct thread *thread, const struct step *step, u64 amount)
{
	union row *row;
	u64 slot;
	u32 tid, kind;

	if (!thread || !step || amount == HEAP_UNKNOWN)
		return 0;
	tid = step->flags & STEP_OWN_HEAP ? thread->tid : 0;
	slot = thread->now_ns >> LIVE_SLOT_BITS;
	row = rows_get(thread, rows_what(state_mix(state_mix(0, slot), tid), ROW_LIVE), false);
	if (!row)
		return 0;
	row->live.tid = tid;
	kind = state_index(step->type, LIVE_KINDS);
	if (kind >= LIVE_WHOLE || !row->live.kinds[kind].at_ns ||
	    amount <= row->live.kinds[kind].amount) {
		row->live.kinds[kind].at_ns = thread->now_ns;
		row->live.kinds[kind].amount = amount;
	}
	return 0;
}

VERIFIED_ONCE int cycles_heap(struct thread *thread, const struct step *step)
{
	struct open_cycle *cycle;
	u64 before, after;

	if (!thread || !step)
		return 0;
	before = cycles_heap_size(thread, &step->a);
	after = cycles_heap_size(thread, &step->b);
	cycles_commit_live(thread, step, after);
	if (thread->stop.open) {
		cycles_note_heap(&thread->stop.heap_before, &thread->stop.heap_after, before,
				 after);
		if (thread->stop.collections)
			return 0;
	}
	cycle = cycles_current(thread);
	if (cycle) {
		cycles_note_heap(&cycle->heap_before, &cycle->heap_after, before, after);
		before = cycle->heap_before;
	}
	return thread->stop.open ? 0 : cycles_commit_heap(thread, before, after);
}

VERIFIED_ONCE int cycles_count(struct thread *thread, const struct step *step)
{
	struct count_message message;
	union row *row;

	if (!thread || !step)
		return 0;
	__builtin_memset(&message, 0, sizeof(message));
	message.amount = operands_number(thread, &step->b);
	if (thread->unreadable)
		return 0;
	message.name = operands_name(thread, &step->a);
	row = rows_get_named(thread, &message.name, 0, ROW_COUNT);
	if (row) {
		row->count.name = message.name;
		__sync_fetch_and_add(&row->count.sum, message.amount);
	}
	if (settings.streams & STREAM_SPANS) {
		message.head = send_head(thread, MESSAGE_COUNT);
		message.cycle = cycles_number(thread);
		send_event(&message, sizeof(message));
	}
	return 0;
}

#endif
