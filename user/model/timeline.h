/* One process over time, in a fixed number of bins that widen as it grows. */
#ifndef MODEL_TIMELINE_H
#define MODEL_TIMELINE_H

#include "model/scatter.h"

#define TIMELINE_BINS 512

struct bin {
	u64 paused_ns;
	u64 heap_low, heap_high;
	bool has_heap;
};

struct timeline {
	struct scatter *pauses;
	int shift;	/* a bin is 2^shift nanoseconds wide */
	u64 first, end; /* bins are numbered from 1970; none is in use while `end` is 0 */
	struct bin bins[TIMELINE_BINS];
};

struct timeline *timeline_new(void);
void timeline_free(struct timeline *timeline);

/* Widens it to hold this stretch of time. */
void timeline_cover(struct timeline *timeline, u64 start_ns, u64 end_ns);
void timeline_add_pause(struct timeline *timeline, u64 start_ns, u64 duration_ns, const char *name);
void timeline_add_heap(struct timeline *timeline, u64 time_ns, u64 bytes);

static inline struct bin *timeline_bin(struct timeline *timeline, u64 number)
{
	return &timeline->bins[number % TIMELINE_BINS];
}

#endif
