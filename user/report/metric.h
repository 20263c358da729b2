/* Figures of a set of pauses, each with the range that chance alone could move it over. */
#ifndef REPORT_METRIC_H
#define REPORT_METRIC_H

#include "model/stats.h"

enum metric {
	METRIC_P50,
	METRIC_P90,
	METRIC_P99,
	METRIC_P999,
	METRIC_MAX,
	METRIC_MEAN,
	METRIC_TOTAL,
	METRIC_SHARE, /* of wall time */
	METRICS,
};

struct estimate {
	double value;	  /* NAN if there is none */
	double low, high; /* its 95% confidence interval */
	bool has_enough;
};

enum movement {
	MOVED_UNKNOWN, /* too few pauses to tell */
	MOVED_NOT,     /* by more than chance could */
	MOVED_DOWN,
	MOVED_UP,
};

const char *metric_name(enum metric metric);

/* How many pauses it takes to judge it. */
u64 metric_least_pauses(enum metric metric);

struct estimate metric_estimate(enum metric metric, const struct stats *stats, u64 observed_ns);
enum movement metric_compare(struct estimate before, struct estimate after);

#endif
