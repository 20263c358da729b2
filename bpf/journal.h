/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Replaying what gcbpf.h has timed in the target.
 *
 * A thread writes its begins, phases and figures to a journal, and traps when a span ends. Each
 * entry then runs the step that its own trap would have, with the clock set back. So pairing,
 * naming and sending are the same for both kinds of probe.
 *
 * Each library has its own journals, and some probes trap without handing any over. So every hit
 * replays, by their times, all that waits in the journals which this thread has handed over before.
 */
#ifndef GCBPF_BPF_JOURNAL_H
#define GCBPF_BPF_JOURNAL_H

#include "journal_clock.h"
#include "shortcut.h"

/* What journal_next() gives, besides the kind of an entry whose step is to be run. */
enum {
	JOURNAL_COLLECTION = GCBPF_ENTRY_KINDS, /* the second step of GCBPF_ENTRY_GC */
	JOURNAL_STEPS,
	JOURNAL_TAKEN = JOURNAL_STEPS,
	JOURNAL_DONE,
};

#define JOURNAL_OPERAND(number)                                                         \
	{                                                                               \
		.form = FORM_NUMBER, .base = SLOT_THREAD_VARIABLE + (number), .size = 8 \
	}
#define JOURNAL_BEGIN(span, ...)                                         \
	{                                                                \
		ACTION_BEGIN, span, .a = JOURNAL_OPERAND(0), __VA_ARGS__ \
	}

/* As in user/runtimes/header.c. Older verifiers pass only writable memory to a global function. */
struct step journal_steps[JOURNAL_STEPS] = {
	[GCBPF_ENTRY_PAUSE] = JOURNAL_BEGIN(SPAN_PAUSE, .flags = STEP_NESTS),
	[GCBPF_ENTRY_CONCURRENT] = JOURNAL_BEGIN(SPAN_CONCURRENT, .flags = STEP_NESTS),
	[GCBPF_ENTRY_STALL] = JOURNAL_BEGIN(SPAN_STALL, .flags = STEP_NESTS),
	[GCBPF_ENTRY_GC] = JOURNAL_BEGIN(SPAN_PAUSE, .flags = STEP_NESTS, .tag = GCBPF_ENTRY_GC),
	[GCBPF_ENTRY_PHASE] = JOURNAL_BEGIN(SPAN_PHASE),
	[GCBPF_ENTRY_PHASE_END] = {.action = ACTION_END, .type = SPAN_PHASE},
	[GCBPF_ENTRY_STOPPED] = {ACTION_STOPPED, SPAN_PAUSE, .a = JOURNAL_OPERAND(0)},
	[GCBPF_ENTRY_HEAP] = {ACTION_HEAP, .a = JOURNAL_OPERAND(0), .b = JOURNAL_OPERAND(1)},
	[GCBPF_ENTRY_LIVE] = {ACTION_LIVE, LIVE_WHOLE, .b = JOURNAL_OPERAND(0)},
	[GCBPF_ENTRY_COUNT] = {ACTION_COUNT, .a = JOURNAL_OPERAND(0), .b = JOURNAL_OPERAND(1)},
	[JOURNAL_COLLECTION] = {ACTION_COLLECTION, .flags = STEP_UNLESS_NESTED,
				.a = JOURNAL_OPERAND(0), .b = JOURNAL_OPERAND(1)},
};

/* Otherwise it is from before this tracer knew of the journal, and too late to be put in order. */
static __always_inline bool journal_is_current(const struct thread *thread,
					       const struct journal *journal, u64 time_ns)
{
	return (s64)(time_ns - thread->traced_since_ns) >= 0 &&
	       (s64)(time_ns - journal->since_ns) >= 0;
}

/*
 * A signal handler's hit may have gone past what this one knows of. A library that was loaded again
 * at the same address counts from zero.
 */
static __always_inline void journal_expect(struct journal *journal, u32 handed, u32 written)
{
	if (handed && journal->next - written <= GCBPF_ENTRIES)
		written = journal->next;
	if (written - handed > GCBPF_ENTRIES)
		handed = written - GCBPF_ENTRIES;
	if (journal->next - handed > written - handed)
		journal->next = handed;
	journal->end = written;
	journal->at = journal->copied = 0;
}

/* Whether an entry is ready at `journal->at`. */
static __always_inline bool journal_is_ready(struct journal *journal)
{
	u64 first, count;

	if (journal->next == journal->end)
		return false;
	/* The last of a full set is copied again, with what follows it. */
	if (journal->at < journal->copied && journal->at < JOURNAL_COPIES - 1)
		return true;
	first = journal->next % GCBPF_ENTRIES;
	count = journal->end - journal->next;
	count = count < GCBPF_ENTRIES - first ? count : GCBPF_ENTRIES - first;
	count = count < JOURNAL_COPIES ? count : JOURNAL_COPIES;
	journal->at = 0;
	journal->copied = count;
	if (!bpf_probe_read_user(journal->copies,
				 (state_index(count - 1, JOURNAL_COPIES) + 1) *
					 sizeof(struct gcbpf_entry),
				 ((struct gcbpf_journal *)journal->address)->entries + first))
		return true;
	journal->next = journal->end;
	state_count_lost();
	return false;
}

/* Looks for what waits in a journal that this hit has not handed over. */
VERIFIED_ONCE int journal_peek(struct journal *journal)
{
	struct {
		u64 magic;
		u32 written, handed;
	} head;

	if (!journal)
		return 0;
	if (bpf_probe_read_user(&head, sizeof(head), (void *)journal->address) ||
	    head.magic != GCBPF_JOURNAL_MAGIC)
		return (int)(journal->address = 0);
	journal_expect(journal, head.handed, head.written);
	return journal->next != journal->end;
}

/* Its place among those that are known, which may be a new one. */
VERIFIED_ONCE u32 journal_find(struct journals *journals, u64 address)
{
	struct journal *journal;
	u32 found = JOURNALS;

	if (!journals)
		return 0;
	for (u32 i = JOURNALS; i-- > 0;) {
		if (journals->known[i].address == address)
			return i;
		found = journals->known[i].address ? found : i;
	}
	found = found < JOURNALS ? found : journals->evictions++ % JOURNALS;
	journal = &journals->known[state_index(found, JOURNALS)];
	journal->address = address;
	journal->since_ns = journals->replayed_ns;
	journal->next = journal->end = 0;
	journals->has_several |= found > 0;
	return found;
}

/* Only the begins that have no second argument are whole without a read. */
static __always_inline void journal_take_last(const struct thread *thread, struct journal *journal,
					      const struct step *step)
{
	journal->copies[0].first = journal_operand(thread, &step->a);
	journal->copies[0].place = journal_operand(thread, &step->b);
	journal->copies[0].ticks = journal_operand(thread, &step->c);
	journal->copied = (u8)journal->copies[0].place < GCBPF_ENTRY_GC;
}

static __always_inline bool journal_open(struct header_thread *header, const struct step *step,
					 const struct step *second)
{
	struct journals *journals = &header->journals;
	const struct thread *thread = &header->thread;
	struct journal *journal;
	bool waits = false;
	u64 address, counts;
	u32 handed = JOURNALS;

	if (step->action == ACTION_HANDOVER) {
		address = journal_operand(thread, &step->a);
		counts = journal_operand(thread, &step->b);
		handed =
			journals->known[0].address == address ? 0 : journal_find(journals, address);
		journal = &journals->known[state_index(handed, JOURNALS)];
		journal->code = thread->code;
		journal->bias = thread->slots[SLOT_BIAS];
		journal_expect(journal, counts >> 32, counts);
		if (second->action == ACTION_LAST_ENTRY && journal->end - journal->next == 1)
			journal_take_last(thread, journal, second);
		if (!journals->has_several)
			return journal->next != journal->end;
		waits = true;
	}
	for (u32 i = 0; i < JOURNALS; i++)
		if (i != handed && journals->known[i].address)
			waits |= journal_peek(&journals->known[i]);
	return waits;
}

/* The journal whose next entry is the oldest, or JOURNALS. */
VERIFIED_ONCE u32 journal_choose(struct journals *journals)
{
	u64 oldest_ticks = ~0ULL;
	u32 oldest = JOURNALS;

	for (u32 i = 0; journals && i < JOURNALS; i++) {
		struct journal *journal = &journals->known[i];
		u64 ticks;

		if (!journal->address || !journal_is_ready(journal))
			continue;
		ticks = journal->copies[journal->at % JOURNAL_COPIES].ticks;
		if (ticks <= oldest_ticks) {
			oldest_ticks = ticks;
			oldest = i;
		}
	}
	return oldest;
}

/* Takes the next phases with their ends, while they hold nothing and only have to be counted. */
static __always_inline bool journal_take_leaves(struct header_thread *header,
						struct journal *journal, u64 begin_ns)
{
	struct frame *parent = shortcut_find_parent(&header->thread);
	struct journals *journals = &header->journals;
	const u32 first = journal->at;

	if (!parent || journals->has_several)
		return false;
	for (u32 i = 0; i < JOURNAL_COPIES / 2 && journal->at + 1 < journal->copied; i++) {
		const struct gcbpf_entry *begin =
			&journal->copies[state_index(journal->at, JOURNAL_COPIES - 1)];
		const u64 duration_ns = journal_span_ns(begin[1].ticks - begin->ticks);

		if ((u8)begin->place != GCBPF_ENTRY_PHASE ||
		    (u8)begin[1].place != GCBPF_ENTRY_PHASE_END ||
		    duration_ns > journals->hit.now_ns - begin_ns ||
		    !shortcut_phase(&header->thread, parent, begin->first, duration_ns))
			break;
		begin_ns += duration_ns;
		journals->replayed_ns += duration_ns;
		journal->at += 2;
		journal->next += 2;
	}
	return journal->at != first;
}

static __always_inline u32 journal_after_taking(const struct journals *journals,
						const struct journal *journal)
{
	return journals->has_several || journal->next != journal->end || journals->owes_collection
		       ? JOURNAL_TAKEN
		       : JOURNAL_DONE;
}

/* Puts the thread at the time and place of the oldest entry that waits. */
VERIFIED_ONCE u32 journal_next(struct header_thread *header)
{
	const struct gcbpf_entry *entry;
	struct journals *journals;
	struct journal *journal;
	const struct step *step;
	struct thread *thread;
	bool is_current;
	u64 time_ns;
	u32 chosen;
	u8 kind;

	if (!header)
		return JOURNAL_DONE;
	journals = &header->journals;
	thread = &header->thread;
	if (journals->owes_collection) {
		journals->owes_collection = false;
		return JOURNAL_COLLECTION;
	}
	chosen = journals->has_several ? journal_choose(journals) : 0;
	journal = &journals->known[state_index(chosen, JOURNALS)];
	if (!journal_is_ready(journal))
		return JOURNAL_DONE;
	entry = &journal->copies[journal->at % JOURNAL_COPIES];
	kind = entry->place;
	time_ns = journal_time_ns(journals, entry->ticks);
	is_current = kind < GCBPF_ENTRY_KINDS && journal_is_current(thread, journal, time_ns);
	time_ns = time_ns < journals->event_ns ? time_ns : journals->event_ns;
	thread->code = journal->code;
	thread->slots[SLOT_BIAS] = journal->bias;
	if (is_current && kind == GCBPF_ENTRY_PHASE &&
	    journal_take_leaves(header, journal, time_ns))
		return journal_after_taking(journals, journal);
	journal->at++;
	journal->next++;
	if (!is_current)
		return JOURNAL_TAKEN;
	journal_advance(header, time_ns, true);
	thread->sp = entry->place >> 8;
	thread->slots[SLOT_THREAD_VARIABLE] = entry->first;
	thread->slots[SLOT_THREAD_VARIABLE + 1] = entry->second;
	journals->owes_collection = kind == GCBPF_ENTRY_GC;
	step = &journal_steps[state_index(kind, GCBPF_ENTRY_KINDS)];
	if (kind <= GCBPF_ENTRY_GC)
		thread->cpu_now_ns =
			journals->hit.cpu_now_ns - journal_cpu_since(journals, step->type, time_ns);
	if (kind > GCBPF_ENTRY_GC || !shortcut_run(thread, step))
		return kind;
	return journal_after_taking(journals, journal);
}

/* Returns whether anything waits. The steps are the first two of the site that was hit. */
static __always_inline bool journal_begin_replay(struct header_thread *header,
						 struct task_struct *task, const struct step *step,
						 const struct step *second)
{
	struct journals *journals = &header->journals;
	const struct thread *thread = &header->thread;

	journals->last = journals->hit;
	journals->hit =
		(struct journal_hit){thread->now_ns, thread->cpu_now_ns, task->nvcsw, task->nivcsw,
				     step->action == ACTION_HANDOVER ? step->type : 0};
	if (journals->hit.began | journals->last.began)
		journal_learn(journals);
	return journal_open(header, step, second);
}

/* Brings the thread back to the time of the hit, though not to its place. */
static __always_inline void journal_end_replay(struct header_thread *header, bool by_ticks)
{
	struct journals *journals = &header->journals;

	header->thread.cpu_now_ns = journals->hit.cpu_now_ns;
	journal_advance(header, journals->event_ns, by_ticks);
}

/* Returns whether that journal has a pause open. */
VERIFIED_ONCE int journal_show_pause(struct header_thread *header, u32 index)
{
	const struct gcbpf_journal_head *head;
	const struct journal *journal;
	struct thread *thread;
	struct {
		u64 ticks, name;
	} paused;
	u64 start_ns;

	if (!header)
		return false;
	thread = &header->thread;
	journal = &header->journals.known[state_index(index, JOURNALS)];
	head = (void *)journal->address;
	if (!head || bpf_probe_read_user(&paused, sizeof(paused), &head->paused_ticks))
		return false;
	start_ns = journal_time_ns(&header->journals, paused.ticks);
	if (!paused.ticks || !journal_is_current(thread, journal, start_ns))
		return false;
	thread->code = journal->code;
	thread->slots[SLOT_BIAS] = journal->bias;
	open_stops_show(thread, open_stops_owner(thread), start_ns,
			operands_static_name(thread, paused.name), SPAN_PAUSE);
	return true;
}

/* A pause that its thread's exit cuts short is counted as unmatched, and left among the open. */
static __always_inline int journal_note_exit(struct task_struct *task)
{
	struct header_thread *header = bpf_task_storage_get(&header_threads, task, NULL, 0);
	struct thread *thread;
	bool is_paused;

	if (!header || !header->thread.identity)
		return 0;
	thread = &header->thread;
	is_paused = thread->stacks[SPAN_PAUSE].depth;
	for (u32 i = 0; i < JOURNALS && !is_paused; i++)
		is_paused = journal_show_pause(header, i);
	rows_count_gaps(thread, GAP_UNMATCHED, is_paused);
	thread->identity = 0; /* a fatal signal comes here twice */
	return 0;
}

#endif
