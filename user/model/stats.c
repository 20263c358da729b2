#include "model/stats.h"

#include <glib.h>
#include <math.h>
#include <string.h>

static void stats_cover(struct stats *stats, u32 first, u32 end)
{
	u64 *counts;

	if (stats->length) {
		end = MAX(end, stats->first + stats->length);
		first = MIN(first, stats->first);
	}
	counts = g_new0(u64, end - first);
	if (stats->length)
		memcpy(counts + stats->first - first, stats->counts, stats->length * sizeof(u64));
	g_free(stats->counts);
	stats->counts = counts;
	stats->first = first;
	stats->length = end - first;
}

void stats_add_bucket(struct stats *stats, u32 bucket, u64 count)
{
	const u32 octave = bucket - bucket % BUCKETS_PER_OCTAVE;

	if (!count)
		return;
	if (bucket - stats->first >= stats->length)
		stats_cover(stats, octave, octave + BUCKETS_PER_OCTAVE);
	stats->counts[bucket - stats->first] += count;
	stats->count += count;
}

void stats_add_totals(struct stats *stats, u64 sum_ns, u64 min_ns, u64 max_ns)
{
	stats->sum_ns += sum_ns;
	stats->min_ns = stats->count ? MIN(stats->min_ns, min_ns) : min_ns;
	stats->max_ns = MAX(stats->max_ns, max_ns);
}

void stats_add(struct stats *stats, u64 ns)
{
	stats_add_totals(stats, ns, ns, ns);
	stats_add_bucket(stats, bucket_of(ns), 1);
}

void stats_merge(struct stats *into, const struct stats *from)
{
	u64 *counts;

	if (!from->count)
		return;
	stats_add_totals(into, from->sum_ns, from->min_ns, from->max_ns);
	if (from->first < into->first || from->first + from->length > into->first + into->length)
		stats_cover(into, from->first, from->first + from->length);
	counts = into->counts + (from->first - into->first);
	for (u32 i = 0; i < from->length; i++)
		counts[i] += from->counts[i];
	into->count += from->count;
}

void stats_clear(struct stats *stats)
{
	g_free(stats->counts);
	*stats = (struct stats){0};
}

double stats_bucket_ns(const struct stats *stats, u32 index)
{
	const u32 bucket = stats->first + index;
	const double low = (double)MAX(bucket ? bucket_upper_ns(bucket - 1) + 1 : 1, stats->min_ns);
	const double high = (double)MIN(bucket_upper_ns(bucket), stats->max_ns);

	/* The harmonic mean is equally far, in proportion, from both ends. */
	return 2 * low * high / (low + high);
}

double stats_quantile(const struct stats *stats, double fraction)
{
	/* The margin keeps 0.07 * 100, which is just over 7 in binary, at rank 7. */
	u64 rank = (u64)ceil(fraction * (double)stats->count * (1 - 1e-15)), seen = 0;
	u32 index = 0;

	if (rank <= 1)
		return (double)stats->min_ns;
	if (rank >= stats->count)
		return (double)stats->max_ns;
	while ((seen += stats->counts[index]) < rank)
		index++;
	return stats_bucket_ns(stats, index);
}
