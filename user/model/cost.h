/* What collection costs the application. Every output takes these figures from here. */
#ifndef MODEL_COST_H
#define MODEL_COST_H

#include "model/figures.h"

enum wait {
	WAIT_P90,
	WAIT_P99,
	WAIT_P999,
	WAITS,
};

struct cost {
	u64 observed_ns; /* summed over the processes, apart from idle ones */
	u64 paused_ns;	 /* wall time */
	u64 stalled_ns;	 /* wall time, summed over threads */
	u64 open_ns;	 /* in pauses that have not ended, which no other time here includes */
	double paused_share, stalled_share;
	double stopped_share;  /* in pauses, whether or not they have ended */
	double wait_ns[WAITS]; /* of a request that arrives at random */
	bool has_gc_cpu;
	u64 gc_cpu_ns, process_cpu_ns; /* CPU time, summed over threads */
	double gc_cpu_share;	       /* of the process's */
};

struct cost cost_of(const struct figures *figures);
struct cost cost_without_wait(const struct figures *figures); /* which reads no histogram */

/* From its times. */
void cost_set_shares(struct cost *cost);

/* The wait that this share of arrivals exceeds, over a time with these pauses. */
double cost_wait_ns(const struct stats *pauses, u64 observed_ns, double share);

/* One number to rank by: the largest of the shares of time that it takes. */
double cost_severity(const struct cost *cost);

#endif
