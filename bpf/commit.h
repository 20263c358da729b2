/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What happens to a span that has ended: it goes into its row, and perhaps out as an event. */
#ifndef GCBPF_BPF_COMMIT_H
#define GCBPF_BPF_COMMIT_H

#include "cycles.h"
#include "explain.h"

static __always_inline struct stack *commit_stack(struct thread *thread, u8 type)
{
	return &thread->stacks[state_index(type == SPAN_OTHER_STOP ? SPAN_PAUSE : type, STACKS)];
}

VERIFIED_ONCE int commit_describe(struct thread *thread, const struct ended *span,
				  struct span_row *row)
{
	struct stack *stack;

	if (!thread || !span || !row)
		return 0;
	stack = commit_stack(thread, span->type);
	for (u32 i = 0; i < SPAN_DEPTH && i < span->ancestors; i++)
		row->names[i] = stack->frames[state_index(span->top + i, SPAN_DEPTH)].name;
	row->names[state_index(span->ancestors, SPAN_DEPTH)] = span->name;
	row->type = span->type;
	row->depth = span->ancestors + 1;
	return 0;
}

static __always_inline void commit_add(struct span_row *row, u32 bucket, u64 duration_ns,
				       u64 child_ns, u64 thread_cpu_ns)
{
	__sync_fetch_and_add(&row->counts[bucket % BUCKETS_PER_OCTAVE], 1);
	__sync_fetch_and_add(&row->sum_ns, duration_ns);
	if (child_ns)
		__sync_fetch_and_add(&row->child_ns, child_ns);
	if (thread_cpu_ns)
		__sync_fetch_and_add(&row->thread_cpu_ns, thread_cpu_ns);
	rows_raise(&row->max_ns, duration_ns);
	rows_raise(&row->inverted_min_ns, ~duration_ns);
}

/* Returns the `what` of the row that took it, or 0. */
VERIFIED_ONCE u64 commit_to_row(struct thread *thread, const struct ended *span)
{
	union row *row;
	u32 bucket;
	u64 what;

	if (!thread || !span)
		return 0;
	bucket = bucket_of(span->duration_ns);
	what = rows_what(span->path, bucket / BUCKETS_PER_OCTAVE);
	row = rows_get(thread, what, false);
	if (!row) {
		u8 depth = span->ancestors ? 2 : 1;

		what = rows_what(state_mix(span->type, depth << 8), what & ROW_KIND_MASK);
		row = rows_get(thread, what, true);
		if (!row) {
			state_count_lost();
			return 0;
		}
		row->span.names[0] = row->span.names[1] = NAME_OTHER;
		row->span.type = span->type;
		row->span.depth = depth;
	} else if (!row->span.depth) {
		commit_describe(thread, span, &row->span);
	}
	if (span->flags & MESSAGE_TENTATIVE)
		return what;
	commit_add(&row->span, bucket, span->duration_ns, span->child_ns, span->thread_cpu_ns);
	if (settings.explain)
		__sync_fetch_and_add(&row->span.cpu_ns, span->cpu_ns);
	return what;
}

static __always_inline void commit_fill(struct span_message *message, struct thread *thread,
					const struct ended *span, u64 what)
{
	message->head = send_head(thread, MESSAGE_SPAN);
	message->head.flags = span->flags;
	message->head.time_ns = span->end_ns;
	message->what = what;
	message->duration_ns = span->duration_ns;
	message->child_ns = span->child_ns;
	message->cpu_ns = span->cpu_ns;
	message->cycle = cycles_number(thread);
}

static __always_inline bool commit_is_long_stall(const struct ended *span)
{
	return (settings.streams & STREAM_PAUSES) && span->type == SPAN_STALL && !span->ancestors &&
	       span->duration_ns >=
		       (settings.min_pause_ns ? settings.min_pause_ns : SHORTEST_STREAMED_STALL_NS);
}

VERIFIED_ONCE int commit_span(struct thread *thread, const struct ended *span)
{
	u64 what = commit_to_row(thread, span);

	if (!thread || !span || !what)
		return 0;
	if (thread->code.has_cycles && !span->ancestors)
		origins_charge(thread, cycles_trigger(thread), span->duration_ns,
			       commit_is_long_stall(span) ? CHARGE_STREAMED : 0);
	if (!(settings.streams & STREAM_SPANS) && !(span->flags & MESSAGE_TENTATIVE) &&
	    !commit_is_long_stall(span))
		return 0;
	commit_fill(&thread->span_message, thread, span, what);
	send_event(&thread->span_message, sizeof(thread->span_message));
	return 0;
}

/* Whether the pause is among the longest so far. Few are, so few are sent. */
VERIFIED_ONCE int commit_rank(struct thread *thread, u64 duration_ns)
{
	struct collector *collector = thread ? state_collector(thread) : NULL;
	u64 *shortest;

	if (!collector)
		return false;
	shortest = &collector->longest_ns[0];
	for (int i = 1; i < LONGEST_PAUSES; i++)
		if (collector->longest_ns[i] < *shortest)
			shortest = &collector->longest_ns[i];
	thread->longest_floor_ns = *shortest;
	if (duration_ns <= *shortest)
		return false;
	*shortest = duration_ns;
	return true;
}

/* `owns_stop` is false for a keyed pause, which thread->stop says nothing about. */
VERIFIED_ONCE int commit_send_stop(struct thread *thread, const struct ended *span, u64 what,
				   bool owns_stop)
{
	const u64 brief = offsetof(struct pause_message, explanation);
	struct pause_message *message;
	struct open_cycle *cycle;
	u64 wake;

	if (!thread || !span)
		return 0;
	wake = send_wake_flag(settings.explain ? sizeof(*message) : brief);
	if (settings.explain)
		message = bpf_ringbuf_reserve(&events, sizeof(*message), 0);
	else
		message = bpf_ringbuf_reserve(&events, brief, 0);
	if (!message) {
		state_count_lost();
		return 0;
	}
	commit_fill(&message->span, thread, span, what);
	message->span.head.kind = MESSAGE_PAUSE;
	message->cause = owns_stop ? thread->stop.cause : NAME_UNKNOWN;
	message->heap_before = owns_stop ? thread->stop.heap_before : HEAP_UNKNOWN;
	message->heap_after = owns_stop ? thread->stop.heap_after : HEAP_UNKNOWN;
	message->stopping_ns = owns_stop ? thread->stop.stopping_ns : 0;
	if (!message->cause && span->type == SPAN_PAUSE) {
		cycle = cycles_current(thread);
		if (cycle)
			message->cause = cycle->cause;
	}
	bpf_get_current_comm(message->comm, COMM_SIZE);
	if (settings.explain && owns_stop && thread->stop.explained &&
	    explain_report(&message->explanation))
		message->span.head.flags |= MESSAGE_EXPLAINED;
	bpf_ringbuf_submit(message, wake);
	return 0;
}

static __always_inline bool commit_began_cycle(const struct thread *thread,
					       const struct ended *span)
{
	const struct open_cycle *cycle = cycles_current(thread);

	return cycle && cycle->start_ns >= span->end_ns - span->duration_ns;
}

/* A pause that holds a collection, or is in no cycle, claims the trigger that waits. */
VERIFIED_ONCE int commit_origins(struct thread *thread, const struct ended *span, bool owns_stop,
				 u32 how)
{
	struct collector *collector = thread ? state_collector(thread) : NULL;
	const struct stop *stop;

	if (!span || !collector)
		return 0;
	stop = &thread->stop;
	if (span->type == SPAN_PAUSE) {
		thread->claimed.weight = 0;
		if (owns_stop ? stop->collections || !cycles_current(thread)
			      : !stop->open && !cycles_current(thread))
			origins_claim(thread, &thread->claimed,
				      owns_stop && stop->cycle_name ? stop->cycle_name : span->name,
				      owns_stop ? stop->cause : NAME_UNKNOWN);
		if (thread->claimed.weight)
			origins_charge(thread, &thread->claimed, span->duration_ns,
				       how | CHARGE_COUNTS);
		else if (thread->code.has_cycles &&
			 (!(owns_stop && stop->collections) || commit_began_cycle(thread, span)))
			origins_charge(thread, cycles_trigger(thread), span->duration_ns, how);
	}
	if (!owns_stop || !collector->late.weight)
		return 0;
	if (stop->stopping_ns > LATE_NS)
		origins_charge(thread, &collector->late, stop->stopping_ns, how | CHARGE_COUNTS);
	collector->late.weight = 0;
	return 0;
}

/* A top-level pause or other stop. */
VERIFIED_ONCE int commit_stop(struct thread *thread, const struct ended *span, bool owns_stop)
{
	u64 what = commit_to_row(thread, span);
	bool wanted;

	if (!thread || !span || !what)
		return 0;
	wanted = (settings.streams & STREAM_SPANS) ||
		 ((settings.streams & STREAM_PAUSES) && span->duration_ns >= settings.min_pause_ns);
	commit_origins(thread, span, owns_stop, CHARGE_PAUSED | (wanted ? CHARGE_STREAMED : 0));
	if (span->type == SPAN_PAUSE) {
		wanted |= settings.explain;
		if (span->duration_ns > thread->longest_floor_ns)
			wanted |= commit_rank(thread, span->duration_ns);
	}
	return wanted ? commit_send_stop(thread, span, what, owns_stop) : 0;
}

#endif
