#include "model/cost.h"

#include <math.h>

#include "base/array.h"

static double cost_share(u64 part, u64 whole)
{
	return whole ? (double)part / (double)whole : 0;
}

/*
 * Arrivals wait longer than x for the sum of max(0, d - x) over the pauses d. Going down from the
 * longest pause, that sum grows by one for each pause above x.
 */
double cost_wait_ns(const struct stats *pauses, u64 observed_ns, double share)
{
	const double allowed_ns = share * (double)observed_ns;
	double above = 0, above_ns = 0;

	if ((double)pauses->sum_ns <= allowed_ns)
		return 0;
	for (u32 i = pauses->length; i-- > 0;) {
		double ns;

		if (!pauses->counts[i])
			continue;
		ns = stats_bucket_ns(pauses, i);
		if (above_ns - above * ns > allowed_ns)
			break;
		above += (double)pauses->counts[i];
		above_ns += (double)pauses->counts[i] * ns;
	}
	return above ? fmax(0, (above_ns - allowed_ns) / above) : 0;
}

void cost_set_shares(struct cost *cost)
{
	/* A pause counts where it ends, so it can be longer than its interval. */
	cost->paused_share = fmin(1, cost_share(cost->paused_ns, cost->observed_ns));
	cost->stopped_share =
		fmin(1, cost_share(cost->paused_ns + cost->open_ns, cost->observed_ns));
	cost->stalled_share = cost_share(cost->stalled_ns, cost->observed_ns);
	cost->gc_cpu_share = fmin(1, cost_share(cost->gc_cpu_ns, cost->process_cpu_ns));
}

struct cost cost_without_wait(const struct figures *figures)
{
	struct cost cost = {
		.observed_ns = figures->observed_ns - MIN(figures->idle_ns, figures->observed_ns),
		.has_gc_cpu = figures->tells_gc_cpu,
		.gc_cpu_ns = figures->gc_cpu_ns,
		.process_cpu_ns = figures->process_cpu_ns,
	};

	array_for_each(struct span, span, figures->spans->children) {
		cost.paused_ns += span->type == SPAN_PAUSE ? span->stats.sum_ns : 0;
		cost.stalled_ns += span->type == SPAN_STALL ? span->stats.sum_ns : 0;
	}
	cost_set_shares(&cost);
	return cost;
}

struct cost cost_of(const struct figures *figures)
{
	static const double shares[WAITS] = {0.1, 0.01, 0.001};
	struct cost cost = cost_without_wait(figures);
	struct stats pauses;

	if ((double)cost.paused_ns <= shares[WAITS - 1] * (double)cost.observed_ns)
		return cost;
	pauses = span_total(figures->spans, SPAN_PAUSE);
	for (int i = 0; i < WAITS; i++)
		cost.wait_ns[i] = cost_wait_ns(&pauses, cost.observed_ns, shares[i]);
	stats_clear(&pauses);
	return cost;
}

double cost_severity(const struct cost *cost)
{
	/* A process that is nearly idle has a large share of very little. */
	const double cpu = fmin(cost->gc_cpu_share, cost_share(cost->gc_cpu_ns, cost->observed_ns));

	return fmax(fmax(cost->stopped_share, cost->stalled_share), cpu);
}
