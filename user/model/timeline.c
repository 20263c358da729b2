#include "model/timeline.h"

#define NARROWEST_SHIFT 16

struct timeline *timeline_new(void)
{
	struct timeline *timeline = g_new0(struct timeline, 1);

	timeline->pauses = scatter_new();
	timeline->shift = NARROWEST_SHIFT;
	return timeline;
}

void timeline_free(struct timeline *timeline)
{
	scatter_free(timeline->pauses);
	g_free(timeline);
}

static void timeline_note_heap(struct bin *bin, u64 low, u64 high)
{
	bin->heap_low = bin->has_heap ? MIN(bin->heap_low, low) : low;
	bin->heap_high = MAX(bin->heap_high, high);
	bin->has_heap = true;
}

static void timeline_widen(struct timeline *timeline)
{
	struct timeline old = *timeline;

	*timeline = (struct timeline){old.pauses, old.shift + 1, old.first / 2, (old.end + 1) / 2};
	for (u64 number = old.first; number < old.end; number++) {
		const struct bin *from = timeline_bin(&old, number);
		struct bin *into = timeline_bin(timeline, number / 2);

		into->paused_ns += from->paused_ns;
		if (from->has_heap)
			timeline_note_heap(into, from->heap_low, from->heap_high);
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

void timeline_add_pause(struct timeline *timeline, u64 start_ns, u64 duration_ns, const char *name)
{
	u64 end_ns = start_ns + duration_ns;

	scatter_add(timeline->pauses, start_ns, duration_ns, name);
	timeline_cover(timeline, start_ns, end_ns);
	while (start_ns < end_ns) {
		u64 number = start_ns >> timeline->shift;
		u64 until_ns = MIN((number + 1) << timeline->shift, end_ns);

		timeline_bin(timeline, number)->paused_ns += until_ns - start_ns;
		start_ns = until_ns;
	}
}

void timeline_add_heap(struct timeline *timeline, u64 time_ns, u64 bytes)
{
	timeline_cover(timeline, time_ns, time_ns);
	timeline_note_heap(timeline_bin(timeline, time_ns >> timeline->shift), bytes, bytes);
}
