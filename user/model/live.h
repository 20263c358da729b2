/*
 * The live heap, which is the best estimate of what survives, and its trend. It is the heap after
 * the collections that look at all of it, or else the floor of the heap after the others.
 */
#ifndef MODEL_LIVE_H
#define MODEL_LIVE_H

#include "base/units.h"
#include "row.h"

#define LIVE_POINTS 30
#define LIVE_RECENT_LIMIT 1024

struct process;

struct live_point {
	u64 at_ns; /* since 1970 */
	u64 amount;
};

/* What one process told in one slot of time. */
struct live_sample {
	u64 at_ns, amount;
	enum live_kind kind;
};

/* The lowest amount in each slice of time. The slices double in length as the points run out. */
struct live_series {
	u8 count, doublings;
	u8 kind; /* of the last */
	struct live_point last, points[LIVE_POINTS];
};

/* What a process keeps. It has no pointers, and starts as zeros. */
struct live_record {
	struct live_series whole, floor;
	struct live_point trough; /* the lowest since a marking */
	u32 trough_wait;	  /* 0 unless that is still being looked for */
};

struct live_heap {
	bool is_known;
	bool is_objects; /* amounts are counts of objects, not bytes */
	bool is_floor;	 /* not from whole collections, so the truth may be lower */
	u64 amount;
	bool has_trend; /* false while it is too early to tell; the rest is then 0 */
	bool is_steady;
	double growth_per_second;  /* 0 if it is steady, and negative if it shrinks */
	u64 seen_ns;		   /* the time that the trend was seen over */
	struct live_point line[2]; /* the two ends of the trend, to draw it */
};

/* Samples come in the order of time. The second also keeps it in `recent`, for a recording. */
void live_add(struct live_record *record, enum live_kind kind, u64 at_ns, u64 amount);
void live_take(struct process *process, const struct live_sample *sample);

/* Over all the time that the process was seen for, not only its last interval. */
struct live_heap live_heap_of(const struct process *process);

/* Fills in the points behind that, oldest first, and returns how many there are. */
u32 live_points(const struct process *process, struct live_point points[LIVE_POINTS]);

/* An amount in the heap's unit: "301 MB", or "1.2M objects". */
struct quantity live_quantity(const struct live_heap *heap, double amount);

#endif
