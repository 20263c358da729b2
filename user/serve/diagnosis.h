/* The findings of a service's last minute or two, judged from its processes' figures together. */
#ifndef SERVE_DIAGNOSIS_H
#define SERVE_DIAGNOSIS_H

#include "findings/findings.h"

/* Zeroed memory is an empty one. */
struct diagnosis {
	u32 found, ever_found; /* a bit for each kind */
	u64 minute, judge_at_ns;
	struct figures *minutes[2]; /* the current one and that before it, or NULL */
};

void diagnosis_release(struct diagnosis *diagnosis);

/* Adds the interval that has just closed. `idle_ns` is the part of it that was of idle processes.
 */
void diagnosis_take(struct diagnosis *diagnosis, const GPtrArray *processes, u64 idle_ns,
		    u64 now_ns);

#endif
