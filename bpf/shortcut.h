/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The commonest work, with no calls: a plain top-level pause begins or ends, or a phase passes, and
 * there is nothing to send. Returns are dear under the mitigations for speculation, and these save
 * some twenty. Each changes nothing unless it can do the whole step, and otherwise spans.h does it.
 */
#ifndef GCBPF_BPF_SHORTCUT_H
#define GCBPF_BPF_SHORTCUT_H

#include "hot_rows.h"
#include "spans.h"

static __always_inline bool shortcut_begin(struct thread *thread, const struct step *step)
{
	struct stack *stack = &thread->stacks[SPAN_PAUSE];
	u64 name;

	if (stack->depth || step->a.form < FORM_NUMBER || step->a.loads)
		return false;
	name = operands_constant_name(thread, &step->a,
				      operands_cut(step->a.size, operands_start(thread, &step->a)));
	if (name == NAME_UNKNOWN)
		return false;
	spans_open_frame(thread, step, &stack->frames[0], NULL, SPAN_PAUSE, name);
	stack->frames[0].top = 0;
	stack->depth = 1;
	stack->thread_cpu_start_ns = thread->cpu_now_ns;
	spans_open_stop(thread);
	return true;
}

static __always_inline bool shortcut_end(struct thread *thread, const struct step *step)
{
	struct stack *stack = &thread->stacks[SPAN_PAUSE];
	const struct frame *frame = &stack->frames[0];
	const struct stop *stop = &thread->stop;
	u64 duration_ns = thread->now_ns - frame->start_ns;

	if (stack->depth != 1 || stack->dropped_spans || frame->tag != step->tag ||
	    frame->runtime != state_runtime(thread) || frame->reentries || stop->stopping_ns ||
	    stop->collections || stop->tentative || stop->heap_after != HEAP_UNKNOWN ||
	    duration_ns > thread->longest_floor_ns || thread->trigger.weight ||
	    (thread->code.has_cycles && cycles_trigger(thread)) ||
	    ((settings.streams & STREAM_PAUSES) && duration_ns >= settings.min_pause_ns))
		return false;
	if (!hot_rows_add(thread, frame->path, duration_ns, frame->child_ns,
			  spans_cpu_ns(thread, stack)))
		return false;
	spans_take_cpu(thread, stack);
	stack->depth = 0;
	thread->stop.open = false;
	open_stops_hide(open_stops_owner(thread));
	return true;
}

/* The span that a phase would belong to, if spans of only one type are open. */
static __always_inline struct frame *shortcut_find_parent(struct thread *thread)
{
	const u32 pauses = thread->stacks[SPAN_PAUSE].depth;
	const u32 stalls = thread->stacks[SPAN_STALL].depth;
	const u32 depth = pauses + thread->stacks[SPAN_CONCURRENT].depth + stalls;
	const u64 type = stalls ? SPAN_STALL : (pauses ? SPAN_PAUSE : SPAN_CONCURRENT);
	struct stack *stack = &thread->stacks[state_index(type, STACKS)];
	struct frame *parent = spans_frame(stack, depth - 1);

	if (settings.explain || (settings.streams & STREAM_SPANS) || stack->depth != depth ||
	    depth - 1 >= SPAN_DEPTH - 1 || (parent->flags & MESSAGE_TENTATIVE))
		return NULL;
	return parent;
}

static __always_inline bool shortcut_phase(struct thread *thread, struct frame *parent,
					   u64 name_address, u64 duration_ns)
{
	const u64 name = operands_static_name(thread, name_address);

	if (name == NAME_UNKNOWN ||
	    !hot_rows_add(thread, state_mix(parent->path, name), duration_ns, 0, 0))
		return false;
	parent->child_ns += duration_ns;
	return true;
}

static __always_inline bool shortcut_passes(const struct thread *thread, const struct step *step)
{
	return step->action == ACTION_ORIGIN && (step->flags & STEP_IMPLIED) &&
	       origins_is_passed_over(thread);
}

/* False if the step has yet to be run. */
static __always_inline bool shortcut_run(struct thread *thread, const struct step *step)
{
	if (settings.explain || (settings.streams & STREAM_SPANS) || step->type != SPAN_PAUSE ||
	    step->b.form != FORM_ABSENT)
		return false;
	if (step->action == ACTION_BEGIN)
		return shortcut_begin(thread, step);
	return step->action == ACTION_END && shortcut_end(thread, step);
}

#endif
