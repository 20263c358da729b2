/* How much the cost of collection varies from one slice of a recording's time to the next. */
#ifndef REPORT_NOISE_H
#define REPORT_NOISE_H

#include "model/event.h"

#define NOISE_SLICES 16

/* Zeroed memory is an empty one. The slices double in length as they run out. */
struct noise {
	u64 start_ns, slice_ns;
	u32 last; /* the slice that is not full */
	struct slice {
		struct stats pauses;
		u64 stalled_ns;
		u64 gc_cpu_ns, observed_ns; /* of the intervals that start in it */
	} slices[NOISE_SLICES];
};

/* For a replay_client whose context is a noise. */
void noise_take_event(void *noise, const struct gc_event *event);
void noise_take_tally(void *noise, struct process *process, u64 start_ns);

void noise_release(struct noise *noise);

/* The standard error of the mean of these, as a share of it. INFINITY if they are too few. */
double noise_error(const double *values, u32 count);

#endif
