/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a thread's two clocks read at the entries of a journal, which have only ticks. */
#ifndef GCBPF_BPF_JOURNAL_CLOCK_H
#define GCBPF_BPF_JOURNAL_CLOCK_H

#include "state.h"

#define ANCHOR_LASTS_NS NS_PER_MS
#define LATEST_TRAP_NS (20 * NS_PER_MS)
#define DRIFT_PARTS 2048 /* NTP moves the clock by one part in this at most */

u64 tick_ns; /* in units of 2^-TICK_BITS; set by user space */

static __always_inline u64 journal_span_ns(u64 ticks)
{
	return (ticks >> TICK_BITS) * tick_ns +
	       ((ticks & ((1 << TICK_BITS) - 1)) * tick_ns >> TICK_BITS);
}

/* Free of branches, for the verifier's sake. */
static __always_inline u64 journal_time_ns(const struct journals *journals, u64 ticks)
{
	const u64 sign = (u64)((s64)(ticks - journals->anchor_ticks) >> 63);
	const u64 span_ns = journal_span_ns(((ticks - journals->anchor_ticks) ^ sign) - sign);

	return journals->anchor_ns + ((span_ns ^ sign) - sign);
}

static __always_inline u64 journal_operand(const struct thread *thread,
					   const struct operand *operand)
{
	return thread->slots[state_index(operand->base, SLOTS)];
}

/*
 * The time of a hit whose first step is `step`. The counter was read some time before the trap, so
 * the earliest reckoning of it is the best.
 */
static __always_inline u64 journal_read_clock(struct header_thread *header, const struct step *step)
{
	struct journals *journals = &header->journals;
	u64 ticks, expected_ns, latest_ns, now_ns;

	if (step->action != ACTION_HANDOVER)
		return journals->event_ns = bpf_ktime_get_ns();
	ticks = journal_operand(&header->thread, &step->c);
	expected_ns = journal_time_ns(journals, ticks);
	if (!step->type && expected_ns - journals->anchor_ns < ANCHOR_LASTS_NS)
		return journals->event_ns = expected_ns;
	now_ns = bpf_ktime_get_ns();
	latest_ns = expected_ns + (expected_ns - journals->anchor_ns) / DRIFT_PARTS;
	journals->anchor_ticks = ticks;
	journals->anchor_ns = now_ns - latest_ns < LATEST_TRAP_NS ? latest_ns : now_ns;
	journals->event_ns = journals->anchor_ns;
	journals->lead_ns += expected_ns - journals->anchor_ns;
	if (!journals->began_by_ticks || journals->lead_ns + LATEST_TRAP_NS > 2 * LATEST_TRAP_NS)
		journals->lead_ns = 0;
	return now_ns;
}

/*
 * The order of a thread's spans goes by their times, so no two are the same. A span that began by
 * ticks lasts by them, so the thread's clock leads by what new anchors and that order would take.
 */
static __always_inline void journal_advance(struct header_thread *header, u64 time_ns,
					    bool by_ticks)
{
	const struct stack *stacks = header->thread.stacks;
	struct journals *journals = &header->journals;
	const u64 soonest_ns = journals->replayed_ns + 1;

	if (!(stacks[SPAN_PAUSE].depth | stacks[SPAN_CONCURRENT].depth |
	      stacks[SPAN_STALL].depth)) {
		journals->began_by_ticks = by_ticks;
		journals->lead_ns = soonest_ns > time_ns ? soonest_ns - time_ns : 0;
	}
	time_ns += by_ticks ? journals->lead_ns : 0;
	header->thread.now_ns = journals->replayed_ns = time_ns > soonest_ns ? time_ns : soonest_ns;
}

/*
 * The CPU time since a begin that did not trap. The last hit and this one give bounds, which meet
 * if the thread has stayed on its CPU. Otherwise it is taken to have left as it did around the
 * begins that trapped.
 */
static __always_inline u64 journal_cpu_since(const struct journals *journals, u8 type, u64 begin_ns)
{
	const struct journal_hit *hit = &journals->hit, *last = &journals->last;
	const struct journal_habit *habit = &journals->habits[state_index(type, STACKS)];
	const u64 since_ns = hit->now_ns > begin_ns ? hit->now_ns - begin_ns : 0;
	const u64 on_ns = hit->cpu_now_ns - last->cpu_now_ns;
	const s64 least_ns = (s64)(since_ns - (hit->now_ns - last->now_ns - on_ns));
	u64 cpu_ns = habit->is_known ? habit->usual_ns : since_ns;

	if (!last->now_ns)
		return since_ns;
	if (hit->preemptions == last->preemptions && !(habit->slept_after && habit->slept_before))
		cpu_ns = habit->slept_after ? 0 : since_ns;
	if ((s64)cpu_ns < least_ns)
		cpu_ns = least_ns;
	if (cpu_ns > on_ns)
		cpu_ns = on_ns;
	return cpu_ns < since_ns ? cpu_ns : since_ns;
}

VERIFIED_ONCE int journal_learn(struct journals *journals)
{
	struct journal_habit *habit;
	bool has_slept;
	s64 cpu_ns;

	if (!journals || !journals->last.now_ns)
		return 0;
	has_slept = journals->hit.sleeps != journals->last.sleeps;
	cpu_ns = (s64)(journals->hit.cpu_now_ns - journals->last.cpu_now_ns);
	if (journals->hit.began) {
		habit = &journals->habits[state_index(journals->hit.began - 1, STACKS)];
		habit->slept_before = habit->slept_before << 1 | has_slept;
	}
	if (journals->last.began && cpu_ns > 0) {
		habit = &journals->habits[state_index(journals->last.began - 1, STACKS)];
		habit->slept_after = habit->slept_after << 1 | has_slept;
		/* The first has all the work of meeting the thread. */
		habit->usual_ns = habit->is_warm ? (3 * habit->usual_ns + cpu_ns) / 4 : (u64)cpu_ns;
		habit->is_warm = habit->is_known;
		habit->is_known = true;
	}
	return 0;
}

#endif
