/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Pairing the begins and ends of one thread into nested spans.
 *
 * The hard case is a pause that begins while another is open. Either it is nested, or longjmp or
 * an exception abandoned the outer one, and nothing at that moment tells which. A begin with the
 * outer one's name that is no deeper in the stack is taken as proof of abandonment. Otherwise the
 * inner span is tentative: it is sent to user space and not aggregated, and MESSAGE_OUTER_CLOSED
 * follows when the outer one ends or is given up. Once a pair of names has nested properly it is
 * trusted, so a collector that nests by design sends nothing after its first cycle.
 */
#ifndef GCBPF_BPF_SPANS_H
#define GCBPF_BPF_SPANS_H

#include "keyed.h"

/* An outer pause is given up after this many tentative ones, or if it holds one and is this old. */
#define TENTATIVE_TO_GIVE_UP 64
#define AGE_TO_GIVE_UP (10 * NS_PER_SECOND)
#define LONGEST_TRAP_NS (50 * NS_PER_US)
#define FAR_FUTURE_NS (1ULL << 62)

static __always_inline struct frame *spans_frame(struct stack *stack, u32 index)
{
	return &stack->frames[state_index(index, SPAN_DEPTH)];
}

static __always_inline bool spans_is_stop(u8 type)
{
	return type == SPAN_PAUSE || type == SPAN_OTHER_STOP;
}

/* The scheduler knows only threads, and a goroutine's thread may go on to run others. */
static __always_inline bool spans_is_explained(const struct thread *thread, u8 type)
{
	return settings.explain && spans_is_stop(type) && !thread->is_goroutine;
}

/* The innermost open span, if it is of the runtime whose hook was hit. */
static __always_inline struct frame *spans_innermost(struct thread *thread, struct stack *stack)
{
	struct frame *frame = spans_frame(stack, stack->depth - 1);

	return stack->depth && frame->runtime == state_runtime(thread) ? frame : NULL;
}

VERIFIED_ONCE int spans_close_stop(struct thread *thread, bool abandoned)
{
	if (!thread)
		return 0;
	thread->stop.open = false;
	open_stops_hide(open_stops_owner(thread));
	if (thread->stop.tentative) {
		struct message closed = send_head(thread, MESSAGE_OUTER_CLOSED);

		closed.flags = abandoned ? MESSAGE_ABANDONED : 0;
		send_event(&closed, sizeof(closed));
		if (!abandoned)
			thread->trusted_pairs |= thread->stop.tentative_pairs;
	}
	if (settings.explain && abandoned && thread->stop.explained)
		explain_abandon();
	return 0;
}

/* Forgets every span from `depth` up. */
VERIFIED_ONCE int spans_unwind(struct thread *thread, u8 type, u32 depth, bool expected)
{
	struct stack *stack;

	if (!thread)
		return 0;
	stack = commit_stack(thread, type);
	if (!expected && stack->depth > depth)
		rows_count_gaps(thread, GAP_UNMATCHED, stack->depth - depth);
	if (!depth && stack->depth && spans_is_stop(type))
		spans_close_stop(thread, true);
	stack->depth = depth;
	stack->dropped_phases = stack->dropped_spans = 0;
	return 0;
}

static __always_inline bool spans_give_up(const struct thread *thread, const struct frame *outer)
{
	return thread->stop.tentative >= TENTATIVE_TO_GIVE_UP ||
	       (thread->stop.tentative && thread->now_ns - outer->start_ns > AGE_TO_GIVE_UP);
}

/* Settles what a begin means for the open spans of its type. False if it is to be ignored. */
VERIFIED_ONCE int spans_make_room(struct thread *thread, const struct step *step, u64 name)
{
	struct frame *innermost, *top;
	struct stack *stack;

	if (!thread || !step)
		return false;
	stack = commit_stack(thread, step->type);
	innermost = spans_innermost(thread, stack);
	if (!innermost)
		return true;
	top = spans_frame(stack, innermost->top);
	if ((step->flags & STEP_REENTRANT) && thread->sp < top->sp) {
		top->reentries++;
		return false;
	}
	if (!(step->flags & STEP_NESTS) ||
	    (spans_is_stop(step->type) && spans_give_up(thread, top))) {
		spans_unwind(thread, step->type, innermost->top, step->flags & STEP_RESTARTS);
		return true;
	}
	for (u32 i = 0; i < SPAN_DEPTH && i < stack->depth; i++) {
		const struct frame *open = &stack->frames[i];

		if (!open->is_phase && open->name == name && thread->sp >= open->sp) {
			spans_unwind(thread, step->type, i, false);
			break;
		}
	}
	return true;
}

static __always_inline void spans_open_frame(const struct thread *thread, const struct step *step,
					     struct frame *frame, const struct frame *parent,
					     u8 type, u64 name)
{
	frame->start_ns = thread->now_ns;
	frame->child_ns = 0;
	frame->name = name;
	frame->sp = thread->sp;
	frame->tag = step->tag;
	frame->runtime = state_runtime(thread);
	frame->is_phase = step->type == SPAN_PHASE;
	frame->reentries = 0;
	frame->path = state_mix(parent ? parent->path : type, name);
	frame->type = parent ? parent->type : type;
	frame->flags = parent ? parent->flags & MESSAGE_TENTATIVE : 0;
}

static __always_inline void spans_open_stop(struct thread *thread)
{
	thread->stop = (struct stop){
		.heap_before = HEAP_UNKNOWN,
		.heap_after = HEAP_UNKNOWN,
		.open = true,
	};
	open_stops_show_own(thread);
}

/* The CPU time in the outermost span of a stack, which is ending. */
static __always_inline u64 spans_cpu_ns(const struct thread *thread, const struct stack *stack)
{
	const u64 duration_ns = thread->now_ns - stack->frames[0].start_ns;
	const s64 cpu_ns = (s64)(thread->cpu_now_ns - stack->thread_cpu_start_ns);

	if (cpu_ns <= 0)
		return 0;
	return (u64)cpu_ns < duration_ns ? (u64)cpu_ns : duration_ns;
}

/* The same. The open spans of other stacks give up what they overlap, so none is counted twice. */
static __always_inline u64 spans_take_cpu(struct thread *thread, const struct stack *stack)
{
	const u64 cpu_ns = spans_cpu_ns(thread, stack);
	const s64 taken_ns = (s64)(thread->cpu_now_ns - stack->thread_cpu_start_ns);

	if (taken_ns <= 0)
		return 0;
	for (int type = 0; type < STACKS; type++) {
		u64 *start_ns = &thread->stacks[type].thread_cpu_start_ns;

		*start_ns = (s64)(thread->cpu_now_ns - *start_ns) > taken_ns ? *start_ns + taken_ns
									     : thread->cpu_now_ns;
	}
	return cpu_ns;
}

VERIFIED_ONCE int spans_push(struct thread *thread, const struct step *step, u8 type, u64 name)
{
	struct frame *parent, *frame;
	struct stack *stack;

	if (!thread || !step)
		return 0;
	stack = commit_stack(thread, type);
	if (stack->depth >= SPAN_DEPTH) {
		if (step->type == SPAN_PHASE)
			stack->dropped_phases++;
		else
			stack->dropped_spans++;
		return rows_count_gaps(thread, GAP_TOO_DEEP, 1);
	}
	parent = spans_innermost(thread, stack);
	frame = spans_frame(stack, stack->depth);
	spans_open_frame(thread, step, frame, parent, type, name);
	frame->top = parent ? parent->top : stack->depth;
	if (!stack->depth)
		stack->thread_cpu_start_ns = thread->cpu_now_ns;
	if (!stack->depth++ && spans_is_stop(type)) {
		spans_open_stop(thread);
		if (spans_is_explained(thread, type))
			explain_begin(thread);
	} else if (parent && !parent->top && spans_is_stop(step->type)) {
		u64 pair = 1ULL << (frame->path >> 58);

		frame->flags |= MESSAGE_NESTED_PAUSE;
		if (!(thread->trusted_pairs & pair)) {
			frame->flags |= MESSAGE_TENTATIVE;
			thread->stop.tentative_pairs |= pair;
			thread->stop.tentative++;
		}
	}
	if (spans_is_explained(thread, type))
		frame->cpu_start_ns = explain_cpu_ns(thread->now_ns);
	return 0;
}

/* The type of the stack that was pushed to last, or -1. A phase belongs there. */
VERIFIED_ONCE int spans_latest_stack(struct thread *thread, bool holding_phase)
{
	u64 latest_ns = 0;
	int latest = -1;

	for (int type = 0; thread && type < STACKS; type++) {
		struct stack *stack = &thread->stacks[type];
		struct frame *frame = spans_innermost(thread, stack);

		if (frame && frame->start_ns > latest_ns &&
		    (!holding_phase || frame->is_phase || stack->dropped_phases)) {
			latest_ns = frame->start_ns;
			latest = type;
		}
	}
	return latest;
}

/* Where in its stack the span is that this end closes, or -1. */
VERIFIED_ONCE int spans_find_begin(struct thread *thread, u8 type, u8 tag)
{
	struct stack *stack;

	if (!thread)
		return -1;
	stack = commit_stack(thread, type);
	for (u32 i = 1; i <= SPAN_DEPTH && i <= stack->depth; i++) {
		const struct frame *frame = spans_frame(stack, stack->depth - i);

		if (!frame->is_phase && frame->tag == tag &&
		    frame->runtime == state_runtime(thread))
			return (int)(stack->depth - i);
	}
	return -1;
}

/* Whether this hit is in a deeper call, whose begin opened nothing. */
static __always_inline bool spans_is_reentered(const struct thread *thread,
					       const struct frame *frame)
{
	return frame->reentries && thread->sp < frame->sp;
}

static __always_inline bool spans_would_end(struct thread *thread, u8 type, u8 tag)
{
	int found = spans_find_begin(thread, type, tag);

	return found >= 0 &&
	       !spans_is_reentered(thread, spans_frame(commit_stack(thread, type), found));
}

static __always_inline bool spans_is_outermost(struct thread *thread, u8 type)
{
	struct stack *stack = commit_stack(thread, type);
	const struct frame *frame = spans_innermost(thread, stack);

	return frame && frame->top + 1U == stack->depth;
}

/*
 * This follows a begin that a condition may have skipped. If it was skipped, the call
 * still has its end, which must not close an earlier span with the same tag.
 */
VERIFIED_ONCE int spans_decline(struct thread *thread, const struct step *step)
{
	int found = step ? spans_find_begin(thread, step->type, step->tag) : -1;
	struct stack *stack;
	struct frame *frame;

	if (!thread || !step || found < 0)
		return 0;
	stack = commit_stack(thread, step->type);
	frame = spans_frame(stack, found);
	if (thread->sp < frame->sp)
		frame->reentries += !stack->dropped_spans;
	else if (frame->start_ns != thread->now_ns)
		spans_unwind(thread, step->type, found, false);
	return 0;
}

VERIFIED_ONCE int spans_begin(struct thread *thread, const struct step *step)
{
	int type;
	u64 name;

	if (!thread || !step)
		return 0;
	if (step->b.form != FORM_ABSENT)
		return keyed_begin(thread, step);
	name = operands_name(thread, &step->a);
	type = step->type;
	if (type == SPAN_PHASE) {
		type = spans_latest_stack(thread, false);
		if (type < 0)
			return rows_count_gaps(thread, GAP_UNMATCHED,
					       !(step->flags & STEP_OPTIONAL));
	} else if (commit_stack(thread, type)->depth && !spans_make_room(thread, step, name)) {
		return 0;
	}
	return spans_push(thread, step, type, name);
}

/* The time to stop is committed last, because a stop may get its name only after that time. */
static __always_inline int spans_commit_stopping(struct thread *thread, struct ended *stop)
{
	struct ended *stopping = &thread->spare;

	*stopping = (struct ended){.ancestors = 1};
	stopping->name = thread->stop.stopping_name;
	stopping->path = state_mix(stop->path, stopping->name);
	stopping->duration_ns = thread->stop.stopping_ns;
	stopping->child_ns = thread->stop.stopping_child_ns;
	stopping->cpu_ns = thread->stop.stopping_cpu_ns;
	stopping->end_ns = stop->end_ns - stop->duration_ns + stopping->duration_ns;
	stopping->type = stop->type;
	stop->child_ns += stopping->duration_ns - stopping->child_ns;
	return commit_span(thread, stopping);
}

VERIFIED_ONCE int spans_commit_collections(struct thread *thread, const struct ended *stop)
{
	struct open_cycle cycle = {};

	if (!thread || !stop)
		return 0;
	cycle.start_ns = stop->end_ns - stop->duration_ns;
	cycle.name = thread->stop.cycle_name ?: stop->name;
	cycle.cause = thread->stop.cause;
	cycle.heap_before = thread->stop.heap_before;
	cycle.heap_after = thread->stop.heap_after;
	cycle.number = thread->stop.cycle;
	return cycles_commit(thread, &cycle, thread->stop.collections);
}

VERIFIED_ONCE int spans_pop(struct thread *thread, u8 type)
{
	struct ended ended = {};
	struct stack *stack;
	struct frame *frame;

	if (!thread)
		return 0;
	stack = commit_stack(thread, type);
	frame = spans_frame(stack, --stack->depth);
	ended.path = frame->path;
	ended.name = frame->name;
	ended.end_ns = thread->now_ns;
	ended.duration_ns = thread->now_ns - frame->start_ns;
	ended.child_ns = frame->child_ns;
	ended.type = frame->type;
	ended.flags = frame->flags;
	ended.top = frame->top;
	ended.ancestors = stack->depth - frame->top;
	if (!stack->depth)
		ended.thread_cpu_ns = spans_take_cpu(thread, stack);
	if (spans_is_explained(thread, type)) {
		u64 cpu_ns = explain_cpu_ns(thread->now_ns);

		ended.cpu_ns = cpu_ns > frame->cpu_start_ns ? cpu_ns - frame->cpu_start_ns : 0;
	}
	if (ended.ancestors)
		spans_frame(stack, stack->depth - 1)->child_ns += ended.duration_ns;
	if (ended.ancestors || !spans_is_stop(type))
		return commit_span(thread, &ended);
	if (stack->depth)
		return commit_stop(thread, &ended, false);

	if (settings.explain && thread->stop.explained)
		explain_end(thread);
	if (thread->stop.stopping_ns)
		spans_commit_stopping(thread, &ended);
	commit_stop(thread, &ended, true);
	if (thread->stop.heap_after != HEAP_UNKNOWN)
		cycles_commit_heap(thread, thread->stop.heap_before, thread->stop.heap_after);
	if (thread->stop.collections)
		spans_commit_collections(thread, &ended);
	return spans_close_stop(thread, false);
}

static __always_inline int spans_end_phase(struct thread *thread, const struct step *step)
{
	int type = spans_latest_stack(thread, true);
	struct stack *stack;

	if (type < 0)
		return rows_count_gaps(thread, GAP_UNMATCHED, !(step->flags & STEP_OPTIONAL));
	stack = commit_stack(thread, type);
	if (!stack->dropped_phases)
		return spans_pop(thread, type);
	stack->dropped_phases--;
	return 0;
}

VERIFIED_ONCE int spans_end(struct thread *thread, const struct step *step)
{
	struct stack *stack;
	struct frame *frame;
	int found;

	if (!thread || !step)
		return 0;
	if (step->b.form != FORM_ABSENT)
		return keyed_end(thread, step);
	if (step->type == SPAN_PHASE)
		return spans_end_phase(thread, step);
	stack = commit_stack(thread, step->type);
	if (stack->dropped_spans) {
		stack->dropped_spans--;
		return 0;
	}
	found = spans_find_begin(thread, step->type, step->tag);
	if (found < 0)
		return rows_count_gaps(thread, GAP_UNMATCHED, !(step->flags & STEP_OPTIONAL));
	frame = spans_frame(stack, found);
	if (spans_is_reentered(thread, frame)) {
		frame->reentries--;
		return 0;
	}
	if (stack->depth != (u32)found + 1 || stack->dropped_phases)
		spans_unwind(thread, step->type, found + 1, false);
	return spans_pop(thread, step->type);
}

/* This is of the outermost stop, even if that is another runtime's. */
static __always_inline int spans_note_stopped(struct thread *thread, const struct step *step)
{
	struct stack *stack = &thread->stacks[SPAN_PAUSE];
	struct stop *stop = &thread->stop;
	const u64 asked_ns = thread->now_ns - operands_number(thread, &step->b);

	/* The runtime's own clock also has the way into the first trap, which a probe's lacks. */
	if (stack->frames[0].start_ns - asked_ns < LONGEST_TRAP_NS && !stop->explained)
		stack->frames[0].start_ns = asked_ns;
	stop->stopping_ns = thread->now_ns - stack->frames[0].start_ns;
	stop->stopping_child_ns = stack->frames[0].child_ns;
	if (stack->depth > 1)
		stop->stopping_child_ns += thread->now_ns - stack->frames[1].start_ns;
	stop->stopping_name = operands_name(thread, &step->a);
	if (settings.explain && stop->explained)
		stop->stopping_cpu_ns = explain_stopped(thread, stack->frames[0].cpu_start_ns);
	return 0;
}

/* The same as the stop ends, by the runtime's clock, which starts on either side of a probe. */
static __always_inline int spans_note_timed(struct thread *thread, const struct step *step)
{
	struct frame *frame = &thread->stacks[SPAN_PAUSE].frames[0];
	const u64 length_ns = operands_number(thread, &step->c);
	const u64 stopping_ns = operands_number(thread, &step->b);

	if (thread->unreadable || stopping_ns > length_ns)
		return 0;
	if (length_ns < thread->now_ns - frame->start_ns + LONGEST_TRAP_NS)
		frame->start_ns = thread->now_ns - length_ns;
	if (stopping_ns <= thread->now_ns - frame->start_ns)
		thread->stop.stopping_ns = stopping_ns;
	thread->stop.stopping_name = operands_name(thread, &step->a);
	return 0;
}

static __always_inline void spans_charge(struct thread *thread, const struct stack *stack)
{
	union row *row = rows_get(thread, ROW_CPU, true);

	if (row)
		__sync_fetch_and_add(&row->cpu_ns, spans_take_cpu(thread, stack));
	else
		state_count_lost();
}

/* The actions from RENAME to STOPPED: what is learned about a top-level span after it began. */
VERIFIED_ONCE int spans_amend(struct thread *thread, const struct step *step)
{
	struct frame *innermost, *top;
	struct stack *stack;

	if (!thread || !step)
		return 0;
	stack = commit_stack(thread, step->type);
	innermost = spans_innermost(thread, stack);
	if (!innermost)
		return 0;
	top = spans_frame(stack, innermost->top);
	if (top->reentries)
		return 0;
	switch (step->action) {
	case ACTION_EXEMPT:
		stack->thread_cpu_start_ns = thread->cpu_now_ns + FAR_FUTURE_NS;
		return 0;
	case ACTION_CHARGE:
		if (!innermost->top)
			spans_charge(thread, stack);
		__attribute__((fallthrough));
	case ACTION_DISCARD:
		return spans_unwind(thread, step->type, innermost->top, true);
	case ACTION_STOPPED:
		return step->c.form ? spans_note_timed(thread, step)
				    : spans_note_stopped(thread, step);
	case ACTION_RENAME:
		top->name = operands_name(thread, &step->a);
		break;
	default:
		top->type = step->type;
	}
	top->path = state_mix(top->type, top->name);
	if (thread->stop.open)
		open_stops_show_own(thread);
	return 0;
}

#endif
