/* A distribution of durations: exact count, sum and extremes, and the buckets of bucket.h. */
#ifndef MODEL_STATS_H
#define MODEL_STATS_H

#include "bucket.h"

/* Zeroed memory is an empty one. */
struct stats {
	u64 count, sum_ns, min_ns, max_ns;
	u32 first, length; /* counts[i] is of bucket first + i */
	u64 *counts;
};

void stats_add(struct stats *stats, u64 ns);
void stats_add_bucket(struct stats *stats, u32 bucket, u64 count);
/* What goes with stats_add_bucket(), before the first call of it. */
void stats_add_totals(struct stats *stats, u64 sum_ns, u64 min_ns, u64 max_ns);
void stats_merge(struct stats *into, const struct stats *from);

/* Frees its memory and leaves it empty. */
void stats_clear(struct stats *stats);

/* The duration that stands for counts[index], within 1.1%. */
double stats_bucket_ns(const struct stats *stats, u32 index);

/* The duration of rank ceil(fraction * count), within 1.1%. It must not be empty. */
double stats_quantile(const struct stats *stats, double fraction);

#endif
