#include "model/timeline.h"

#include <stdlib.h>

#define NARROWEST_SHIFT 16
#define MOST_WAITING_PHASES 256

/* All the runs of one phase on one thread. */
struct phase {
	const struct span *node;
	u32 tid;
	u64 start_ns, sum_ns;
};

struct timeline *timeline_new(void)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->pauses = scatter_new();
	timeline->phases = g_array_new(false, false, sizeof(struct phase));
	timeline->shift = NARROWEST_SHIFT;
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	scatter_free(timeline->pauses);
	g_array_unref(timeline->phases);
	g_free(timeline);
}

static u64 timeline_height(const struct collection *collection)
{
	return collection->heap_before == HEAP_UNKNOWN ? collection->heap_after
						       : collection->heap_before;
}

static void timeline_note_heap(struct bin *bin, const struct collection *collection)
{
	if (!bin->has_heap || timeline_height(collection) > timeline_height(&bin->peak))
		bin->peak = *collection;
	if (!bin->has_heap || collection->heap_after < bin->floor.heap_after)
		bin->floor = *collection;
	bin->has_heap = true;
}

static void timeline_widen(struct timeline *timeline)
{
	struct timeline old = *timeline;

	*timeline = (struct timeline){old.pauses, old.phases, old.shift + 1, old.first / 2,
				      (old.end + 1) / 2};
	for (u64 number = old.first; number < old.end; number++) {
		const struct bin *from = timeline_bin(&old, number);
		struct bin *into = timeline_bin(timeline, number / 2);

		into->paused_ns += from->paused_ns;
		if (from->has_heap) {
			timeline_note_heap(into, &from->peak);
			timeline_note_heap(into, &from->floor);
		}
	}
}

void timeline_cover(struct timeline *timeline, u64 start_ns, u64 end_ns)
{
	for (;; timeline_widen(timeline)) {
		u64 first = MIN(start_ns >> timeline->shift,
				timeline->end ? timeline->first : G_MAXUINT64);
		u64 end = MAX((end_ns >> timeline->shift) + 1, timeline->end);

		if (end - first <= TIMELINE_BINS) {
			timeline->first = first;
			timeline->end = end;
			return;
		}
	}
}

static void timeline_add_pause(struct timeline *timeline, u64 start_ns, u64 end_ns)
{
	timeline_cover(timeline, start_ns, end_ns);
	while (start_ns < end_ns) {
		u64 number = start_ns >> timeline->shift;
		u64 until_ns = MIN((number + 1) << timeline->shift, end_ns);

		timeline_bin(timeline, number)->paused_ns += until_ns - start_ns;
		start_ns = until_ns;
	}
}

static void timeline_add_heap(struct timeline *timeline, const struct gc_event *event, u64 before,
			      u64 after)
{
	const u64 end_ns = event->start_ns + event->duration_ns;

	if (!timeline || after == HEAP_UNKNOWN)
		return;
	timeline_cover(timeline, end_ns, end_ns);
	timeline_note_heap(
		timeline_bin(timeline, end_ns >> timeline->shift),
		&(struct collection){event->start_ns, event->duration_ns, before, after});
}

static const struct span *timeline_top(const struct span *span)
{
	while (span->depth > 1)
		span = span->parent;
	return span;
}

static void timeline_add_phase(GArray *phases, const struct gc_event *event)
{
	const struct phase run = {event->span.node, event->tid, event->start_ns,
				  event->duration_ns};

	for (guint i = 0; i < phases->len; i++) {
		struct phase *phase = &g_array_index(phases, struct phase, i);

		if (phase->node == run.node && phase->tid == run.tid) {
			phase->sum_ns += run.sum_ns;
			return;
		}
	}
	if (phases->len == MOST_WAITING_PHASES)
		g_array_remove_index_fast(phases, 0);
	g_array_append_val(phases, run);
}

static int timeline_compare_sums(const void *left, const void *right)
{
	const struct phase *a = left, *b = right;

	return (a->sum_ns < b->sum_ns) - (a->sum_ns > b->sum_ns);
}

static int timeline_compare_starts(const void *left, const void *right)
{
	const struct phase *a = left, *b = right;

	return a->start_ns == b->start_ns ? (int)(a->node->depth - b->node->depth)
					  : (a->start_ns > b->start_ns) * 2 - 1;
}

/*
 * Moves the event's longest phases to `taken`, in order of time, and returns how many. They are
 * its thread's, unless those fall short of its time in phases: two threads can be in spans of one
 * name, but one pause can also have phases on several threads.
 */
static guint timeline_take_phases(GArray *phases, const struct gc_event *event, struct phase *taken)
{
	u64 own_ns = 0;
	guint count = 0;

	for (guint i = 0; i < phases->len; i++) {
		const struct phase *phase = &g_array_index(phases, struct phase, i);

		if (phase->node->parent == event->span.node && phase->tid == event->tid)
			own_ns += phase->sum_ns;
	}
	for (guint i = phases->len; i-- > 0;) {
		const struct phase *phase = &g_array_index(phases, struct phase, i);

		if (timeline_top(phase->node) != event->span.node ||
		    (phase->tid != event->tid && own_ns >= event->span.child_ns))
			continue;
		/* Not those under 1%, nor earlier ones, whose pause's own event was lost. */
		if (phase->start_ns >= event->start_ns && phase->sum_ns >= event->duration_ns / 100)
			taken[count++] = *phase;
		g_array_remove_index_fast(phases, i);
	}
	qsort(taken, count, sizeof(*taken), timeline_compare_sums);
	count = MIN(count, DOT_PHASES);
	qsort(taken, count, sizeof(*taken), timeline_compare_starts);
	return count;
}

static void timeline_plot(struct scatter *scatter, const struct gc_event *event,
			  const struct phase *phases, guint count)
{
	struct dot *dot =
		scatter_add(scatter, event->span.node->type, event->start_ns, event->duration_ns);
	const struct pause *pause = event->span.pause;
	g_autoptr(GString) label = NULL;

	if (!dot)
		return;
	label = g_string_append_c(g_string_new(event->name), '\n');
	g_string_append(label, pause ? pause->cause : "");
	for (guint i = 0; i < count; i++) {
		span_append_path(g_string_append_c(label, '\n'), phases[i].node);
		dot->phase_ns[i] = phases[i].sum_ns;
	}
	dot->label = g_ref_string_new_intern(label->str);
	dot->process_id = event->process->id;
	dot->heap_before = pause ? pause->heap_before : HEAP_UNKNOWN;
	dot->heap_after = pause ? pause->heap_after : HEAP_UNKNOWN;
}

void timeline_take(struct timeline *timeline, struct scatter *all, const struct gc_event *event)
{
	const struct span *top = event->kind == EVENT_SPAN ? timeline_top(event->span.node) : NULL;
	struct phase phases[MOST_WAITING_PHASES];
	guint count = 0;

	if (event->kind == EVENT_CYCLE)
		timeline_add_heap(timeline, event, event->collection.heap_before,
				  event->collection.heap_after);
	if (!top || (top->type != SPAN_PAUSE && top->type != SPAN_STALL))
		return;
	if (top != event->span.node) {
		if (timeline)
			timeline_add_phase(timeline->phases, event);
		return;
	}
	if (timeline) {
		count = timeline_take_phases(timeline->phases, event, phases);
		timeline_plot(timeline->pauses, event, phases, count);
	}
	timeline_plot(all, event, timeline ? phases : NULL, count);
	if (timeline && event->span.pause && top->type == SPAN_PAUSE) {
		timeline_add_pause(timeline, event->start_ns, event->start_ns + event->duration_ns);
		timeline_add_heap(timeline, event, event->span.pause->heap_before,
				  event->span.pause->heap_after);
	}
}
