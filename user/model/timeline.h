/* One process over time, in a fixed number of bins that widen as it grows. */
#ifndef MODEL_TIMELINE_H
#define MODEL_TIMELINE_H

#include "model/event.h"
#include "model/scatter.h"

#define TIMELINE_BINS 512

struct collection {
	u64 start_ns, duration_ns;
	u64 heap_before, heap_after; /* the first may be HEAP_UNKNOWN */
};

struct bin {
	u64 paused_ns;
	bool has_heap;
	/* Two that happened: the one with the most in the heap, and the one that left least. */
	struct collection peak, floor;
};

struct timeline {
	struct scatter *pauses;
	GArray *phases; /* of the pauses and stalls that have yet to end */
	int shift;	/* a bin is 2^shift nanoseconds wide */
	u64 first, end; /* bins are numbered from 1970; none is in use while `end` is 0 */
	struct bin bins[TIMELINE_BINS];
};

struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline);

/* Widens it to hold this stretch of time. */
void timeline_cover(struct timeline *timeline, u64 start_ns, u64 end_ns);

/* Pauses and stalls also go to `all`, the scatter of all processes. `timeline` may be NULL. */
void timeline_take(struct timeline *timeline, struct scatter *all, const struct gc_event *event);

static inline struct bin *timeline_bin(struct timeline *timeline, u64 number)
{
	return &timeline->bins[number % TIMELINE_BINS];
}

#endif
