#include "model/history.h"

#include <math.h>

struct history *history_of(struct process *process)
{
	if (!process->history) {
		process->history = g_new0(struct history, 1);
		process->history->mmu = mmu_new();
	}
	return process->history;
}

void history_free(struct history *history)
{
	mmu_free(history->mmu);
	g_clear_pointer(&history->timeline, timeline_free);
	g_free(history);
}

/*
 * A pause with no heap sizes can free an untold amount, as G1's remark does. Where that is the
 * exception, the heap is taken to have grown at least as much as it did the time before.
 */
static void history_grow(struct growth *growth, u64 before)
{
	u64 bytes = before - MIN(before, growth->last_after);
	u64 likely = growth->had_unsized_pause ? MAX(bytes, growth->last_sure_bytes) : bytes;

	growth->grown_bytes += likely;
	growth->most_grown_bytes = MAX(growth->most_grown_bytes, likely);
	if (growth->had_unsized_pause)
		growth->untold_bytes += growth->last_after + likely - before;
	growth->last_sure_bytes = growth->had_unsized_pause ? 0 : bytes;
}

static void history_take_heap(struct growth *growth, u64 before, u64 after)
{
	if (before == HEAP_UNKNOWN || after == HEAP_UNKNOWN)
		return;
	if (growth->has_last) {
		history_grow(growth, before);
	} else {
		growth->firsts++;
		growth->first_freed_bytes += before - MIN(before, after);
	}
	growth->collections++;
	growth->freed_bytes += before - MIN(before, after);
	growth->had_unsized_pause = false;
	growth->has_last = true;
	growth->last_after = after;
}

void history_interrupt(struct history *history)
{
	history->by_pause.has_last = history->by_cycle.has_last = false;
}

void history_take(struct history *history, const struct gc_event *event)
{
	const struct pause *pause = event->kind == EVENT_SPAN ? event->span.pause : NULL;

	if (event->kind == EVENT_CYCLE)
		history_take_heap(&history->by_cycle, event->collection.heap_before,
				  event->collection.heap_after);
	if (!pause || pause->type != SPAN_PAUSE)
		return;
	history->pauses++;
	mmu_add(history->mmu, pause->start_ns, pause->start_ns + pause->duration_ns);
	history->by_pause.had_unsized_pause |= pause->heap_after == HEAP_UNKNOWN;
	history_take_heap(&history->by_pause, pause->heap_before, pause->heap_after);
}

double history_utilisation(const struct process *process, int window)
{
	/* PID 0 is the sum of many. */
	if (!process->pid || !process->tells_pauses ||
	    process->total.observed_ns < mmu_windows_ns[window])
		return NAN;
	return process->history ? mmu_utilisation(process->history->mmu, window) : 1;
}

static double history_rate(u64 bytes, u64 ns)
{
	return ns ? (double)bytes * NS_PER_SECOND / (double)ns : NAN;
}

/*
 * What is allocated during a concurrent cycle shows in neither of its sizes. G1 starts each such
 * cycle with a pause that has sizes, and is a cycle too; more cycles than that do their own
 * freeing.
 */
static bool history_sizes_mislead(const struct process *process)
{
	const struct history *history = process->history;

	return figures_sizes_span_work(&process->total) ||
	       (history && figures_has_concurrent_work(&process->total) &&
		history->by_cycle.collections > 2 * history->by_pause.collections + 1);
}

/* Both over the observed time, so that a steady heap gives two equal rates. */
static struct rates history_rates_from_sizes(const struct process *process)
{
	const struct history *history = process->history;
	const struct figures *total = &process->total;
	/* A cycle that spans other collections would count their growth again. */
	const struct growth *growth =
		history->by_cycle.collections > 2 * history->by_pause.collections
			? &history->by_cycle
			: &history->by_pause;
	struct stats pauses = span_total(total->spans, SPAN_PAUSE);
	/* The kernel's sum still has what was freed in events that were lost. */
	u64 lost =
		pauses.count > history->pauses
			? total->reclaimed_bytes - MIN(total->reclaimed_bytes, growth->freed_bytes)
			: 0;
	/* What a first collection frees may have piled up long before the recording. */
	u64 first = MIN(growth->first_freed_bytes, growth->firsts * growth->most_grown_bytes);
	struct rates rates = {NAN, NAN};

	stats_clear(&pauses);
	if (growth->collections > growth->firsts)
		rates.allocated =
			history_rate(first + growth->grown_bytes + lost, total->observed_ns);
	if (growth->collections)
		rates.reclaimed = history_rate(growth->freed_bytes + growth->untold_bytes + lost,
					       total->observed_ns);
	return rates;
}

struct rates history_rates(const struct process *process)
{
	const struct figures *total = &process->total;
	u64 allocated = figures_event_total(total, GCBPF_EVENT_ALLOC).bytes;
	u64 freed = figures_event_total(total, GCBPF_EVENT_CHUNK_FREED).bytes;
	bool has_sizes = !history_sizes_mislead(process);
	struct rates rates = process->history && has_sizes ? history_rates_from_sizes(process)
							   : (struct rates){NAN, NAN};

	if (allocated)
		rates.allocated = history_rate(allocated, total->observed_ns);
	if (isnan(rates.reclaimed) && has_sizes && total->heap_before != HEAP_UNKNOWN)
		rates.reclaimed = history_rate(total->reclaimed_bytes, total->observed_ns);
	if (isnan(rates.reclaimed) && freed)
		rates.reclaimed = history_rate(freed, total->observed_ns);
	return rates;
}
