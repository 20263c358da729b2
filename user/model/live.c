/*
 * A trend is claimed only on evidence. Garbage that is promoted raises the floor just as a leak
 * does, so a rising floor counts once a whole collection has failed to bring it down. Warm-up rises
 * too, so growth must keep its pace to the end. docs/memory.md has the rules.
 */
#include "model/live.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/snapshot.h"

/* Once slices are 73 minutes long the oldest are dropped, so a new leak shows within hours. */
#define LONGEST_SLICE_BITS 42
#define SHORTEST_NS (5 * NS_PER_SECOND)
#define FEWEST_FOR_STEADY 3
#define FEWEST_FOR_GROWTH 5
/* The least change that counts. */
#define LEAST_SHARE 0.02
#define LEAST_BYTES (1 << 20)
#define LEAST_OBJECTS 2000
#define LEVEL_SHARE 0.1 /* a floor that varies by less has no teeth */
/* After a marking, the floor is taken to be reached once it has stood for this many samples. */
#define TROUGH_STANDS 4

static void live_put(struct live_series *series, struct live_point point)
{
	const u32 bits = LIVE_SLOT_BITS + series->doublings;
	struct live_point *last = series->count ? &series->points[series->count - 1] : NULL;

	if (!last || point.at_ns >> bits > last->at_ns >> bits)
		series->points[series->count++] = point;
	else if (point.amount <= last->amount)
		*last = (struct live_point){MAX(point.at_ns, last->at_ns), point.amount};
}

static void live_extend(struct live_series *series, struct live_point point, enum live_kind kind)
{
	while (series->count == LIVE_POINTS) {
		const bool slides = LIVE_SLOT_BITS + series->doublings == LONGEST_SLICE_BITS;

		series->doublings += !slides;
		series->count = 0;
		for (int i = slides; i < LIVE_POINTS; i++)
			live_put(series, series->points[i]);
	}
	live_put(series, point);
	series->last = point;
	series->kind = kind;
}

static void live_close_trough(struct live_record *record)
{
	if (record->trough_wait && record->trough.at_ns > record->whole.last.at_ns)
		live_extend(&record->whole, record->trough, LIVE_MARKED);
	record->trough_wait = 0;
}

void live_add(struct live_record *record, enum live_kind kind, u64 at_ns, u64 amount)
{
	const struct live_point point = {at_ns, amount};

	if (kind == LIVE_MARKED) {
		live_close_trough(record);
		record->trough = (struct live_point){0, G_MAXUINT64};
		record->trough_wait = TROUGH_STANDS;
		return;
	}
	/* A count that has not changed may only be waiting for the next full collection. */
	if (kind == LIVE_OBJECTS && point.amount == record->floor.last.amount)
		return;
	live_extend(&record->floor, point, kind);
	if (kind == LIVE_WHOLE) {
		live_close_trough(record);
		live_extend(&record->whole, point, LIVE_WHOLE);
	} else if (record->trough_wait && point.amount < record->trough.amount) {
		record->trough = point;
		record->trough_wait = TROUGH_STANDS;
	} else if (record->trough_wait == 1) {
		live_close_trough(record);
	} else if (record->trough_wait) {
		record->trough_wait--;
	}
}

void live_take(struct process *process, const struct live_sample *sample)
{
	GArray **recent = &process->recent.live;

	live_add(&process->live, sample->kind, sample->at_ns, sample->amount);
	if (!*recent)
		*recent = g_array_new(false, false, sizeof(*sample));
	if ((*recent)->len < LIVE_RECENT_LIMIT)
		g_array_append_val(*recent, *sample);
}

struct run {
	const struct live_point *points;
	u32 count;
};

struct band {
	double low, high;
};

struct line {
	u64 origin_ns;
	double level, slope; /* at the origin, and for each second */
};

static struct run live_from(struct run run, u32 first)
{
	return (struct run){run.points + first, run.count - first};
}

static struct run live_tail(struct run run)
{
	return live_from(run, run.count - (run.count + 3) / 4);
}

static u64 live_length_ns(struct run run)
{
	return run.points[run.count - 1].at_ns - run.points->at_ns;
}

static struct band live_band(struct run run)
{
	struct band band = {INFINITY, 0};

	for (u32 i = 0; i < run.count; i++)
		band = (struct band){fmin(band.low, (double)run.points[i].amount),
				     fmax(band.high, (double)run.points[i].amount)};
	return band;
}

static double live_at(struct line line, u64 at_ns)
{
	return line.level + line.slope * (double)(s64)(at_ns - line.origin_ns) / NS_PER_SECOND;
}

static double live_error(struct line line, struct live_point point)
{
	return (double)point.amount - live_at(line, point.at_ns);
}

static int live_compare(const void *left, const void *right)
{
	const double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double live_median(double *numbers, u32 count)
{
	qsort(numbers, count, sizeof(*numbers), live_compare);
	return (numbers[(count - 1) / 2] + numbers[count / 2]) / 2;
}

/* Theil and Sen's line: the median of the slopes between all pairs, which outliers cannot move. */
static struct line live_fit(struct run run)
{
	double numbers[LIVE_POINTS * LIVE_POINTS / 2];
	struct line line = {run.points->at_ns};
	u32 pairs = 0;

	for (const struct live_point *b = run.points; b < run.points + run.count; b++)
		for (const struct live_point *a = run.points; a < b; a++)
			numbers[pairs++] = ((double)b->amount - (double)a->amount) * NS_PER_SECOND /
					   (double)(b->at_ns - a->at_ns);
	line.slope = live_median(numbers, pairs);
	for (u32 i = 0; i < run.count; i++)
		numbers[i] = live_error(line, run.points[i]);
	line.level = live_median(numbers, run.count);
	return line;
}

static u64 live_amount(double amount)
{
	return (u64)CLAMP(amount, 0, 0x1p63);
}

static void live_set_trend(struct live_heap *heap, struct run run, struct line line)
{
	heap->has_trend = true;
	heap->is_steady = line.slope == 0;
	heap->growth_per_second = line.slope;
	heap->seen_ns = live_length_ns(run);
	for (int end = 0; end < 2; end++) {
		const u64 at_ns = line.origin_ns + end * heap->seen_ns;

		heap->line[end] = (struct live_point){at_ns, live_amount(live_at(line, at_ns))};
	}
}

/* Whether the points from `first` on follow a line that is not level. */
static bool live_moves(struct run all, u32 first, double least, struct line *line)
{
	const struct run run = live_from(all, first);
	double errors[LIVE_POINTS], squares = 0, change, early, late;

	if (run.count < FEWEST_FOR_GROWTH || live_length_ns(run) < SHORTEST_NS)
		return false;
	*line = live_fit(run);
	change = fabs(line->slope) * (double)live_length_ns(run) / NS_PER_SECOND;
	for (u32 i = 0; i < run.count; i++) {
		errors[i] = fabs(live_error(*line, run.points[i]));
		squares += errors[i] * errors[i];
	}
	/* It stands out of the noise, of which a few points tell little. */
	if (change < fmax(least, sqrt(squares / (run.count - 2)) * (5 + 60.0 / run.count)))
		return false;
	/* Both halves have its pace, and it has not just levelled off. */
	early = live_fit((struct run){run.points, run.count / 2 + 1}).slope / line->slope;
	late = live_fit(live_from(run, run.count / 2)).slope / line->slope;
	if (fmin(early, late) < 0.7 || fmax(early, late) > 1.4 ||
	    -copysign(1, line->slope) * live_error(*line, run.points[run.count - 1]) >
		    4 * live_median(errors, run.count) + change / 25)
		return false;
	/* One more tooth of a saw stays under the earlier ones. */
	return line->slope < 0 ||
	       live_band(live_tail(run)).low >
		       live_band((struct run){all.points, first + 1}).high + change / 3;
}

/* Whether it ends where it was in its second quarter. The first is left to warm-up. */
static bool live_stays(struct run all, double least, struct live_heap *heap)
{
	const u32 quarter = (all.count + 1) / 4, half = all.count / 2;
	const struct band was = live_band((struct run){all.points + quarter, half - quarter + 1});
	const struct band is = live_band(live_tail(all));
	const struct band later = live_band(live_from(all, half));
	const double slack = fmax(least, (was.high - was.low) / 4);
	u32 first = half;

	if (all.count < FEWEST_FOR_STEADY || live_length_ns(all) < SHORTEST_NS ||
	    is.low > was.high + slack || is.high < was.low - slack)
		return false;
	while (first && (double)all.points[first - 1].amount >= later.low - least &&
	       (double)all.points[first - 1].amount <= later.high + least)
		first--;
	live_set_trend(heap, live_from(all, first),
		       (struct line){all.points[first].at_ns, (double)heap->amount});
	return true;
}

static struct live_heap live_judge(const struct live_series *series)
{
	const struct run all = {series->points, series->count};
	const bool is_objects = series->kind == LIVE_OBJECTS;
	const bool is_exact = is_objects || series->kind == LIVE_WHOLE;
	struct live_heap heap = {all.count, is_objects, all.count && !is_exact,
				 series->last.amount};
	const double least =
		fmax(LEAST_SHARE * (double)heap.amount, is_objects ? LEAST_OBJECTS : LEAST_BYTES);
	struct line line;

	if (!all.count)
		return heap;
	for (u32 quarters = 0; quarters < 4; quarters++) {
		const u32 first = all.count * quarters / 4;

		if (live_moves(all, first, least, &line)) {
			live_set_trend(&heap, live_from(all, first), line);
			return heap;
		}
	}
	if (!is_exact)
		heap.amount = live_amount(live_band(live_from(all, all.count / 2)).low);
	live_stays(all, least, &heap);
	return heap;
}

/* Also tells which series the answer comes from. */
static const struct live_series *live_choose(const struct live_record *record,
					     struct live_heap *heap)
{
	const struct live_series *floor = &record->floor, *whole = &record->whole;
	const struct live_heap of_whole = live_judge(whole);
	/* One from the first half of the time may be from start-up. */
	const bool is_fresh = whole->count &&
			      whole->last.at_ns >= floor->points->at_ns / 2 + floor->last.at_ns / 2;

	*heap = live_judge(floor);
	if (is_fresh && of_whole.has_trend) {
		*heap = of_whole;
		return whole;
	}
	if (heap->growth_per_second > 0 && (whole->count || floor->kind == LIVE_PARTIAL)) {
		const struct line line = {heap->line->at_ns, (double)heap->line->amount,
					  heap->growth_per_second};
		const double rise = live_at(line, whole->last.at_ns) - line.level;

		if (!is_fresh || whole->last.at_ns < line.origin_ns + heap->seen_ns / 2 ||
		    live_error(line, whole->last) < -rise / 5)
			*heap = (struct live_heap){
				.is_known = true,
				.is_floor = true,
				.amount = floor->points[floor->count / 2].amount,
			};
	}
	if (!is_fresh || heap->growth_per_second > 0)
		return floor;
	/* Large teeth could hide a leak, and their fall is not the live heap's. */
	if (!heap->is_steady ||
	    live_band(live_from((struct run){floor->points, floor->count}, floor->count / 2)).high >
		    (1 + LEVEL_SHARE) * (double)heap->amount + LEAST_BYTES) {
		*heap = of_whole;
		return whole;
	}
	heap->amount = of_whole.amount;
	heap->is_floor = of_whole.is_floor;
	return floor;
}

struct live_heap live_heap_of(const struct process *process)
{
	struct live_heap heap;

	live_choose(&process->live, &heap);
	return heap;
}

u32 live_points(const struct process *process, struct live_point points[LIVE_POINTS])
{
	const struct live_series *series = live_choose(&process->live, &(struct live_heap){0});

	memcpy(points, series->points, sizeof(series->points));
	return series->count;
}

struct quantity live_quantity(const struct live_heap *heap, double amount)
{
	struct quantity objects;

	g_snprintf(objects.text, sizeof(objects.text), "%s objects", units_rough(amount).text);
	return heap->is_objects ? objects : units_bytes(amount);
}
