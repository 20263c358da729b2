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

	growth->bytes += growth->had_unsized_pause ? MAX(bytes, growth->last_sure_bytes) : bytes;
	growth->last_sure_bytes = growth->had_unsized_pause ? 0 : bytes;
}

static void history_take_heap(struct history *history, struct growth *growth,
			      const struct gc_event *event, u64 before, u64 after)
{
	if (after == HEAP_UNKNOWN)
		return;
	if (history->timeline)
		timeline_add_heap(history->timeline, event->start_ns + event->duration_ns, after);
	if (before == HEAP_UNKNOWN)
		return;
	if (history->timeline)
		timeline_add_heap(history->timeline, event->start_ns, before);
	if (!growth->collections++)
		growth->first_ns = event->start_ns;
	else
		history_grow(growth, before);
	growth->had_unsized_pause = false;
	growth->last_ns = event->start_ns;
	growth->last_after = after;
}

void history_take(struct history *history, const struct gc_event *event)
{
	const struct pause *pause = event->kind == EVENT_SPAN ? event->span.pause : NULL;

	if (event->kind == EVENT_CYCLE)
		history_take_heap(history, &history->by_cycle, event, event->collection.heap_before,
				  event->collection.heap_after);
	if (!pause || pause->type != SPAN_PAUSE)
		return;
	mmu_add(history->mmu, pause->start_ns, pause->start_ns + pause->duration_ns);
	history->by_pause.had_unsized_pause |= pause->heap_after == HEAP_UNKNOWN;
	history_take_heap(history, &history->by_pause, event, pause->heap_before,
			  pause->heap_after);
	if (history->timeline)
		timeline_add_pause(history->timeline, pause->start_ns, pause->duration_ns,
				   pause->name);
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

double history_allocation_rate(const struct process *process)
{
	u64 counted = figures_event_total(&process->total, GCBPF_EVENT_ALLOC).bytes;
	const struct history *history = process->history;
	const struct growth *growth;

	if (counted)
		return history_rate(counted, process->total.observed_ns);
	if (!history || history_sizes_mislead(process))
		return NAN;
	/* A cycle that spans other collections would count their growth again. */
	growth = history->by_cycle.collections > 2 * history->by_pause.collections
			 ? &history->by_cycle
			 : &history->by_pause;
	return history_rate(growth->bytes, growth->last_ns - growth->first_ns);
}

double history_reclaim_rate(const struct process *process)
{
	const struct figures *total = &process->total;
	u64 freed = figures_event_total(total, GCBPF_EVENT_CHUNK_FREED).bytes;

	if (total->heap_before != HEAP_UNKNOWN && !history_sizes_mislead(process))
		return history_rate(total->reclaimed_bytes, total->observed_ns);
	return freed ? history_rate(freed, total->observed_ns) : NAN;
}
