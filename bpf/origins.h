/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Taking stacks, and charging GC time to them.
 *
 * A trigger waits with its thread, or with the process if another thread collects, until a
 * collection claims it. A cycle keeps the one that it claimed, and each top-level span until its
 * end is charged to that.
 */
#ifndef GCBPF_BPF_ORIGINS_H
#define GCBPF_BPF_ORIGINS_H

#include "walking.h"

/*
 * Sampled walks run up a debt, of which one part in this of the passing time is forgiven. Past
 * FREE_DEBT_NS, the odds against the next walk rise by one for each DEBT_PER_ODDS_NS. They never
 * depend on the stack that is about to be taken, so weighting by them leaves no bias.
 */
#define TIME_PARTS 1280
#define ALLOCATION_TIME_PARTS 200
#define FREE_DEBT_NS NS_PER_MS
#define DEBT_PER_ODDS_NS (20 * NS_PER_US)
#define DEAREST_WALK_NS (100 * NS_PER_US) /* a longer one was preempted */
#define SMALL_BYTES 8192ULL		  /* a larger allocation has better odds, in proportion */
#define ODDS_LAST_NS NS_PER_MS

/* The clock serves as the dice, so one hit has one outcome, however often it is asked for. */
static __always_inline bool origins_loses(const struct thread *thread, u32 odds)
{
	return (state_mix(thread->tid, thread->now_ns) >> 32) * odds >> 32;
}

/* A thread that has lost a draw for a trigger keeps those odds a while, which is far quicker. */
static __always_inline bool origins_is_passed_over(const struct thread *thread)
{
	return thread->now_ns < thread->odds_until_ns && origins_loses(thread, thread->odds);
}

/* The weight of this hit, or 0 if it is passed over. */
static __always_inline u32 origins_draw(struct thread *thread, struct sampling *sampling,
					const struct step *step, u64 bytes)
{
	const u64 parts = step->type == ORIGIN_ALLOCATION ? ALLOCATION_TIME_PARTS : TIME_PARTS;
	const u64 forgiven_ns = thread->now_ns / parts;
	u32 odds = 1;

	if (sampling->owed_until_ns < forgiven_ns)
		sampling->owed_until_ns = forgiven_ns;
	if (sampling->owed_until_ns - forgiven_ns > FREE_DEBT_NS)
		odds += (sampling->owed_until_ns - forgiven_ns - FREE_DEBT_NS) / DEBT_PER_ODDS_NS;
	if (bytes > SMALL_BYTES)
		odds = 1 + (odds - 1) * SMALL_BYTES / bytes;
	if (!(step->flags & STEP_IMPLIED))
		return origins_loses(thread, odds) ? 0 : odds;
	if (thread->now_ns >= thread->odds_until_ns) {
		thread->odds = odds;
		thread->odds_until_ns = thread->now_ns + ODDS_LAST_NS;
	}
	if (origins_loses(thread, thread->odds))
		return 0;
	thread->odds_until_ns = 0;
	return thread->odds;
}

static __always_inline u64 origins_row(const struct raw_origin *origin)
{
	const u64 *comm = (const u64 *)origin->comm;
	u64 hash = state_mix(origin->kind * 2 + origin->is_explicit, origin->stack);

	hash = state_mix(state_mix(hash, origin->name), origin->cause);
	return rows_what(origin->stack ? hash : state_mix(state_mix(hash, comm[0]), comm[1]),
			 ROW_ORIGIN);
}

/* They have their own share of the rows, so that many stacks cannot crowd out a span's name. */
static __always_inline bool origins_take_share(void)
{
	struct process *process = state_process();

	if (!process)
		return false;
	if (process->origins_epoch != epoch) {
		process->origins_epoch = epoch;
		process->origins = 0;
	}
	return process->origins++ < ORIGINS_PER_PROCESS;
}

VERIFIED_ONCE int origins_send(struct thread *thread, const struct raw_origin *origin,
			       const struct origin_sums *sums)
{
	const u64 wake = send_wake_flag(sizeof(struct origin_message));
	struct origin_message *message;

	if (!thread || !origin || !sums)
		return 0;
	message = bpf_ringbuf_reserve(&events, sizeof(*message), 0);
	if (!message) {
		state_count_lost();
		return 0;
	}
	message->head = send_head(thread, MESSAGE_ORIGIN);
	message->row.origin = *origin;
	message->row.sums = *sums;
	bpf_ringbuf_submit(message, wake);
	return 0;
}

enum charge {
	CHARGE_COUNTS = 1 << 0,
	CHARGE_PAUSED = 1 << 1,
	CHARGE_STREAMED = 1 << 2, /* its pause is */
};

VERIFIED_ONCE int origins_charge(struct thread *thread, const struct raw_origin *origin,
				 u64 duration_ns, u32 how)
{
	struct origin_sums *sums;
	union row *row;
	u64 what;

	if (!thread || !origin || !origin->weight)
		return 0;
	what = origins_row(origin);
	row = rows_find(thread, what);
	if (!row) {
		const bool has_room = origins_take_share() || origin->is_explicit;

		row = has_room ? rows_get(thread, what, !origin->is_explicit) : NULL;
		if (row) {
			row->origin.origin = *origin;
		} else {
			what = (u64)(origin->kind * 2 + origin->is_explicit) << 8;
			row = rows_get(thread, rows_what(what, ROW_ORIGIN), true);
			if (!row) {
				state_count_lost();
				return 0;
			}
			row->origin.origin.stack = STACK_OTHER;
			row->origin.origin.kind = origin->kind;
			row->origin.origin.is_explicit = origin->is_explicit;
		}
	}
	sums = &thread->sums;
	sums->samples = how & CHARGE_COUNTS ? 1 : 0;
	sums->count = sums->samples * origin->weight;
	sums->sum_ns = duration_ns * origin->weight;
	sums->paused_ns = how & CHARGE_PAUSED ? sums->sum_ns : 0;
	sums->bytes = sums->count * origin->bytes;
	for (u32 i = 0; i < sizeof(*sums) / sizeof(u64); i++)
		__sync_fetch_and_add((u64 *)&row->origin.sums + i, ((u64 *)sums)[i]);
	if ((settings.streams & STREAM_SPANS) || (how & CHARGE_STREAMED))
		origins_send(thread, origin, sums);
	return 0;
}

static __always_inline struct raw_origin *origins_place(struct thread *thread,
							struct collector *collector,
							const struct step *step, bool is_explicit)
{
	if (step->a.form == FORM_LABEL)
		return is_explicit ? &collector->requests[1] : &collector->requests[0];
	if (step->type == ORIGIN_LATE)
		return &collector->late;
	return step->flags & STEP_SHARED ? &collector->trigger : &thread->trigger;
}

static __always_inline bool origins_stop_is_late(const struct thread *thread)
{
	return thread->stop.open &&
	       thread->now_ns - thread->stacks[SPAN_PAUSE].frames[0].start_ns > LATE_NS;
}

/* Apart, since the longest chain of calls goes through origins_take(). */
VERIFIED_ONCE int origins_start_walk(struct thread *thread, struct walk *walk,
				     const struct step *step, u32 weight, u64 detail)
{
	if (!thread || !walk || !step)
		return 0;
	walk->began_ns = bpf_ktime_get_ns();
	walk->origin = (struct raw_origin){.weight = weight, .kind = step->type};
	walk->origin.is_explicit = step->type == ORIGIN_TRIGGER && detail;
	walk->origin.bytes = step->type == ORIGIN_ALLOCATION ? detail : 0;
	walk->origin.cause = step->a.form == FORM_LABEL ? operands_name(thread, &step->a) : 0;
	walk->is_cancelled = false;
	bpf_get_current_comm(walk->origin.comm, COMM_SIZE);
	return 0;
}

VERIFIED_ONCE int origins_take(struct thread *thread, const struct step *step)
{
	struct collector *collector = thread ? state_collector(thread) : NULL;
	struct sampling *sampling;
	struct walk *walk;
	u64 detail;
	u32 weight = 1;

	if (!step || !collector)
		return 0;
	if (step->type == ORIGIN_LATE && !(step->flags & STEP_SHARED) &&
	    !origins_stop_is_late(thread))
		return 0;
	if (step->flags & STEP_AT_END ? thread->stacks[SPAN_PAUSE].depth != 1
				      : (step->flags & STEP_IMPLIED) && thread->stop.open)
		return 0;
	if ((step->flags & STEP_IMPLIED) && collector->trigger.weight &&
	    (!thread->stop.open ||
	     collector->trigger_ns <= thread->stacks[SPAN_PAUSE].frames[0].start_ns)) {
		thread->trigger = collector->trigger;
		collector->trigger.weight = 0;
		return 0;
	}
	if (!(step->flags & STEP_IMPLIED))
		thread->odds_until_ns = 0;
	if (step->flags & STEP_SHARED)
		collector->trigger_ns = thread->now_ns;
	detail = operands_number(thread, &step->b);
	sampling = &collector->samplings[step->type == ORIGIN_ALLOCATION];
	if ((step->flags & STEP_SAMPLED) && !(step->type == ORIGIN_TRIGGER && detail))
		weight = origins_draw(thread, sampling, step, detail);
	else
		sampling = NULL;
	walk = weight ? state_create(&walks, bpf_get_current_task_btf()) : NULL;
	if (!walk) {
		if (step->type != ORIGIN_ALLOCATION)
			origins_place(thread, collector, step, detail)->weight = 0;
		return 0;
	}
	origins_start_walk(thread, walk, step, weight, detail);
	if (step->c.form == FORM_NUMBER)
		walking_take(thread, walk, step);
	if (walk->is_cancelled)
		walk->origin.weight = 0;
	if (step->type == ORIGIN_ALLOCATION)
		origins_charge(thread, &walk->origin, 0, CHARGE_COUNTS);
	else if (!walk->is_cancelled || !walk->origin.cause)
		*origins_place(thread, collector, step, detail) = walk->origin;
	if (sampling) {
		const u64 spent_ns = bpf_ktime_get_ns() - walk->began_ns;

		sampling->owed_until_ns += spent_ns < DEAREST_WALK_NS ? spent_ns : DEAREST_WALK_NS;
	}
	return 0;
}

/* Moves the waiting trigger, if there is one, to `claimed`. */
VERIFIED_ONCE int origins_claim(struct thread *thread, struct raw_origin *claimed, u64 name,
				u64 cause)
{
	struct collector *collector;
	struct raw_origin *waiting;

	if (!thread || !claimed)
		return 0;
	waiting = &thread->trigger;
	if (!waiting->weight) {
		collector = state_collector(thread);
		if (!collector)
			return 0;
		waiting = &collector->trigger;
		for (int i = 0; i < 2; i++)
			if (collector->requests[i].weight && cause &&
			    (u32)collector->requests[i].cause == (u32)cause)
				waiting = &collector->requests[i];
	}
	*claimed = *waiting;
	claimed->name = name;
	claimed->cause = cause;
	waiting->weight = 0;
	return 0;
}

#endif
