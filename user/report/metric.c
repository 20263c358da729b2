#include "report/metric.h"

#include <glib.h>
#include <math.h>
#include <string.h>

#define Z_95 1.96
#define BUCKET_ERROR 0.011

/* Two runs differ by more than the parts of one do. The cap lets no doubling pass for noise. */
#define LEAST_NOISE 0.10
#define MOST_NOISE 0.27
/* A run can have one long pause more by chance, but that excuses only so many times the rest. */
#define MOST_FROM_ONE_PAUSE 3

/* A percentile needs five pauses beyond it. */
static const struct {
	const char *name;
	u64 least_pauses;
	double fraction;
	double floor; /* under which it does not matter */
} metrics[METRICS] = {
	{"p50", 10, 0.5},
	{"p90", 50, 0.9},
	{"p99", 500, 0.99},
	{"p99.9", 5000, 0.999},
	{"max", 10},
	{"mean", 10},
	{"total", 10},
	{"share", 10},
	{"paused", 10, .floor = 0.005},
	{"stalled", 10, .floor = 0.01},
	{"cpu", 10, .floor = 0.01},
	{"wait", 10, 0.99, 2 * NS_PER_MS},
};

const char *metric_name(enum metric metric)
{
	return metrics[metric].name;
}

enum metric metric_named(const char *name)
{
	int metric = 0;

	while (metric < METRICS && g_ascii_strcasecmp(name, metrics[metric].name))
		metric++;
	return metric;
}

bool metric_parse_percent(const char *text, double *fraction)
{
	char *end;

	*fraction = g_ascii_strtod(text, &end) / 100;
	return end != text && isfinite(*fraction) && *fraction >= 0 &&
	       (!*end || !strcmp(end + strspn(end, " "), "%"));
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

double metric_of_cost(enum metric metric, const struct cost *cost, bool tells_pauses)
{
	if (!cost->observed_ns)
		return NAN;
	if (metric == METRIC_STALLED)
		return cost->stalled_share;
	if (metric == METRIC_CPU)
		return cost->has_gc_cpu ? (double)cost->gc_cpu_ns / (double)cost->observed_ns : NAN;
	if (!tells_pauses)
		return NAN;
	return metric == METRIC_WAIT ? cost->wait_ns[WAIT_P99] : cost->paused_share;
}

double metric_level(enum metric metric, double value)
{
	return metric == METRIC_PAUSED ? value / fmax(1 - value, 0.001) : value;
}

/* The wait if each pause took `factor` times as long. */
static double metric_wait(const struct stats *pauses, double observed_ns, double factor)
{
	return factor * cost_wait_ns(pauses, (u64)fmin(observed_ns / factor, 0x1p63),
				     1 - metrics[METRIC_WAIT].fraction);
}

/* The factor by which another run of the same program could differ, either way. */
static double metric_noise(enum metric metric, const struct noise *noise, double processes)
{
	const double ns = (double)noise->slice_ns * processes;
	double values[NOISE_SLICES];
	u32 count = 0;

	for (const struct slice *slice = noise->slices; slice < noise->slices + noise->last;
	     slice++) {
		if (metric == METRIC_PAUSED)
			values[count++] = metric_level(metric, (double)slice->pauses.sum_ns / ns);
		else if (metric == METRIC_STALLED)
			values[count++] = (double)slice->stalled_ns;
		else if (metric == METRIC_WAIT)
			values[count++] = metric_wait(&slice->pauses, ns, 1);
		else if (slice->observed_ns)
			values[count++] = (double)slice->gc_cpu_ns / (double)slice->observed_ns;
	}
	return 1 + fmin(LEAST_NOISE + Z_95 * noise_error(values, count), MOST_NOISE);
}

/* Its level without the longest of `spans`, which this takes out of them. */
static double metric_without_longest(enum metric metric, struct stats *spans, double observed_ns)
{
	u32 last = spans->length;

	while (last && !spans->counts[last - 1])
		last--;
	if (last)
		spans->counts[last - 1]--;
	spans->sum_ns -= MIN(spans->max_ns, spans->sum_ns);
	return metric == METRIC_WAIT ? metric_wait(spans, observed_ns, 1)
				     : metric_level(metric, (double)spans->sum_ns / observed_ns);
}

struct estimate metric_estimate_cost(enum metric metric, const struct process *merged,
				     const struct noise *noise, u64 elapsed_ns)
{
	const struct cost cost = cost_of(&merged->total);
	const double value = metric_of_cost(metric, &cost, merged->tells_pauses);
	const double level = metric_level(metric, value), ns = (double)cost.observed_ns;
	const double factor = metric_noise(metric, noise, ns / (double)MAX(elapsed_ns, 1));
	struct stats spans =
		span_total(merged->total.spans, metric == METRIC_STALLED ? SPAN_STALL : SPAN_PAUSE);
	struct estimate estimate = {value, level / factor, level * factor};
	double rest = 1; /* the share of it that is not from the longest */

	/* Near 1% paused, the wait moves far more than the pauses do. */
	if (metric == METRIC_WAIT) {
		estimate.low = metric_wait(&spans, ns, 1 / factor);
		estimate.high = metric_wait(&spans, ns, factor);
	}
	if (metric != METRIC_CPU)
		rest = metric_without_longest(metric, &spans, ns) / level;
	else if (cost.paused_ns)
		rest = 1 - (double)spans.max_ns / (double)MAX(cost.paused_ns, cost.gc_cpu_ns);
	estimate.low = fmin(estimate.low, level * fmax(rest, 1.0 / MOST_FROM_ONE_PAUSE));
	stats_clear(&spans);
	return estimate;
}

enum movement metric_compare(enum metric metric, struct estimate before, struct estimate after)
{
	if (!before.has_enough || !after.has_enough)
		return MOVED_UNKNOWN;
	if (fmax(before.value, after.value) < metrics[metric].floor)
		return MOVED_UNDER_FLOOR;
	if (after.low > before.high)
		return MOVED_UP;
	return after.high < before.low ? MOVED_DOWN : MOVED_NOT;
}
