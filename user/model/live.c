#include "model/live.h"

#include <math.h>
#include <string.h>

#include "model/snapshot.h"

#define SHORTEST_SLICE_BITS 27
#define FEWEST_POINTS 6
#define LEAST_CHANGE 0.05

static void live_put(struct live_series *series, struct live_point point)
{
	struct live_point *last = series->count ? &series->points[series->count - 1] : NULL;

	if (!last || point.at_ns >> series->slice_bits > last->at_ns >> series->slice_bits)
		series->points[series->count++] = point;
	else if (point.amount <= last->amount)
		*last = (struct live_point){MAX(point.at_ns, last->at_ns), point.amount};
}

void live_add(struct live_record *record, enum live_source source, u64 at_ns, u64 amount)
{
	struct live_series *series = source == LIVE_WHOLE ? &record->whole : &record->partial;

	if (!series->count || source > series->source)
		*series = (struct live_series){.source = source, .slice_bits = SHORTEST_SLICE_BITS};
	if (source < series->source)
		return;
	while (series->count == LIVE_POINTS) {
		series->slice_bits++;
		series->count = 0;
		for (int i = 0; i < LIVE_POINTS; i++)
			live_put(series, series->points[i]);
	}
	live_put(series, (struct live_point){at_ns, amount});
}

static const struct live_series *live_series_of(const struct process *process)
{
	return process->live.whole.count ? &process->live.whole : &process->live.partial;
}

u32 live_points(const struct process *process, struct live_point points[LIVE_POINTS])
{
	const struct live_series *series = live_series_of(process);

	memcpy(points, series->points, sizeof(series->points));
	return series->count;
}

struct live_heap live_heap_of(const struct process *process)
{
	const struct live_series *series = live_series_of(process);
	struct live_heap heap = {.is_known = series->count};
	struct live_point first, last;
	double change;

	if (!heap.is_known)
		return heap;
	first = series->points[series->count / 2];
	last = series->points[series->count - 1];
	heap.is_objects = series->source == LIVE_OBJECTS;
	heap.is_floor = series->source == LIVE_FLOOR;
	heap.amount = last.amount;
	if (series->count < FEWEST_POINTS)
		return heap;
	change = (double)last.amount - (double)first.amount;
	heap.has_trend = true;
	heap.seen_ns = last.at_ns - first.at_ns;
	heap.is_steady = fabs(change) <= LEAST_CHANGE * (double)last.amount;
	heap.growth_per_second = heap.is_steady ? 0 : change * 1e9 / (double)heap.seen_ns;
	heap.line[0] = first;
	heap.line[1] = last;
	return heap;
}
