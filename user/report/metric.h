/* The figures that a gate can judge, each with the range that chance alone could move it over. */
#ifndef REPORT_METRIC_H
#define REPORT_METRIC_H

#include "model/cost.h"
#include "report/noise.h"

enum metric {
	METRIC_P50,
	METRIC_P90,
	METRIC_P99,
	METRIC_P999,
	METRIC_MAX,
	METRIC_MEAN,
	METRIC_TOTAL,
	METRIC_SHARE, /* of wall time */
	METRIC_PAUSED,
	METRIC_STALLED,
	METRIC_CPU,  /* in each second */
	METRIC_WAIT, /* at p99 */
	METRICS,
};

#define COST_METRICS ((1U << METRICS) - (1U << METRIC_PAUSED))

enum outcome {
	OUTCOME_PASSED,
	OUTCOME_WORSE,
	OUTCOME_TOO_FEW, /* or some are missing */
};

static inline int metric_exit_status(enum outcome outcome)
{
	return (const int[]){0, 3, 4}[outcome];
}

struct estimate {
	double value;	  /* NAN if there is none */
	double low, high; /* what chance allows, on the scale of metric_level() */
	bool has_enough;
};

enum movement {
	MOVED_UNKNOWN, /* too few pauses to tell */
	MOVED_NOT,     /* by more than chance could */
	MOVED_DOWN,
	MOVED_UP,
	MOVED_UNDER_FLOOR, /* both are too small to matter */
};

const char *metric_name(enum metric metric);

/* In any letter case. METRICS if there is none. */
enum metric metric_named(const char *name);

/* "10%", "10 %" or "10". */
bool metric_parse_percent(const char *text, double *fraction);

/* One of COST_METRICS, or NAN. */
double metric_of_cost(enum metric metric, const struct cost *cost, bool tells_pauses);

/*
 * What a change is measured in. The share paused cannot pass 100%, so it is set against the time
 * that is left to the application: 50% to 67% is a doubling.
 */
double metric_level(enum metric metric, double value);

/* How many pauses it takes to judge it. */
u64 metric_least_pauses(enum metric metric);

/* The second is for COST_METRICS, and leaves `has_enough` to the caller. */
struct estimate metric_estimate(enum metric metric, const struct stats *stats, u64 observed_ns);
struct estimate metric_estimate_cost(enum metric metric, const struct process *merged,
				     const struct noise *noise, u64 elapsed_ns);
enum movement metric_compare(enum metric metric, struct estimate before, struct estimate after);

#endif
