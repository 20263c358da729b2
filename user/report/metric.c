#include "report/metric.h"

#include <glib.h>
#include <math.h>

#define Z_95 1.96
#define BUCKET_ERROR 0.011

/* A percentile needs five pauses beyond it. */
static const struct {
	const char *name;
	u64 least_pauses;
	double fraction;
} metrics[METRICS] = {
	{"p50", 10, 0.5}, {"p90", 50, 0.9}, {"p99", 500, 0.99}, {"p99.9", 5000, 0.999},
	{"max", 10},	  {"mean", 10},	    {"total", 10},	{"share", 10},
};

const char *metric_name(enum metric metric)
{
	return metrics[metric].name;
}

u64 metric_least_pauses(enum metric metric)
{
	return metrics[metric].least_pauses;
}

/* The number of pauses below a quantile is binomial, whatever their distribution. */
static struct estimate metric_quantile(const struct stats *stats, double fraction)
{
	double count = (double)stats->count;
	double spread = Z_95 * sqrt(fraction * (1 - fraction) / count);

	return (struct estimate){
		stats_quantile(stats, fraction),
		stats_quantile(stats, fmax(fraction - spread, 0)) * (1 - BUCKET_ERROR),
		stats_quantile(stats, fmin(fraction + spread + 1 / count, 1)) * (1 + BUCKET_ERROR),
	};
}

/* Around `centre`: the mean for a fixed number of pauses, or 0 if their number varies too. */
static struct estimate metric_sum(const struct stats *stats, double centre, double divisor)
{
	double sum = (double)stats->sum_ns, squares = 0;

	for (u32 i = 0; i < stats->length; i++)
		squares +=
			(double)stats->counts[i] *
			pow((double)MIN(bucket_upper_ns(stats->first + i), stats->max_ns) - centre,
			    2);
	return (struct estimate){sum / divisor, (sum - Z_95 * sqrt(squares)) / divisor,
				 (sum + Z_95 * sqrt(squares)) / divisor};
}

struct estimate metric_estimate(enum metric metric, const struct stats *stats, u64 observed_ns)
{
	double count = (double)stats->count, longest = (double)stats->max_ns;
	struct estimate estimate = {NAN, NAN, NAN};

	if (metric == METRIC_TOTAL)
		estimate = metric_sum(stats, 0, 1);
	else if (metric == METRIC_SHARE && observed_ns)
		estimate = metric_sum(stats, 0, (double)observed_ns);
	else if (metric == METRIC_MEAN && stats->count)
		estimate = metric_sum(stats, (double)stats->sum_ns / count, count);
	else if (metric == METRIC_MAX && stats->count)
		estimate = (struct estimate){longest, longest, longest};
	else if (metric < METRIC_MAX && stats->count)
		estimate = metric_quantile(stats, metrics[metric].fraction);
	estimate.has_enough =
		stats->count >= metrics[metric].least_pauses && !isnan(estimate.value);
	return estimate;
}

enum movement metric_compare(struct estimate before, struct estimate after)
{
	if (!before.has_enough || !after.has_enough)
		return MOVED_UNKNOWN;
	if (after.low > before.high)
		return MOVED_UP;
	return after.high < before.low ? MOVED_DOWN : MOVED_NOT;
}
