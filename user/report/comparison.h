/* Two analyses side by side, and whether the second passes a gate. */
#ifndef REPORT_COMPARISON_H
#define REPORT_COMPARISON_H

#include "report/metric.h"
#include "report/summary.h"

enum side {
	BEFORE,
	AFTER,
	SIDES,
};

enum outcome {
	OUTCOME_PASSED,
	OUTCOME_WORSE,
	OUTCOME_TOO_FEW, /* or some are missing */
};

struct comparison {
	/* Set these. */
	struct analysis analyses[SIDES];
	double threshold; /* a fraction; NAN for no gate */
	u32 chosen;	  /* a bit for each metric; 0 for the percentiles that can be judged */

	struct stats pauses[SIDES];
	struct estimate estimates[METRICS][SIDES];
	u32 worse, unknown; /* of the metrics that are gated */
	enum outcome outcome;
};

/* Once both analyses are read. */
void comparison_judge(struct comparison *comparison);
void comparison_release(struct comparison *comparison);

void comparison_append(GString *out, const struct style *style,
		       const struct comparison *comparison);
json_object *comparison_json(const struct comparison *comparison);

#endif
