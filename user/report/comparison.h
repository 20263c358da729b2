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

struct comparison {
	/* Set these. */
	struct analysis analyses[SIDES];
	double threshold; /* a fraction; NAN for no gate */
	u32 chosen; /* a bit for each metric; 0 for those of COST_METRICS that can be judged */
	struct noise noises[SIDES]; /* which the analyses' clients fill */

	struct stats pauses[SIDES];
	struct cost costs[SIDES];
	struct estimate estimates[METRICS][SIDES];
	enum movement movements[METRICS];
	u32 gated, risen, worse, unknown; /* the last three are among the first */
	u32 better;			  /* those that fell, if it passed and none rose */
	enum outcome outcome;
};

/* Once both analyses are read. */
void comparison_judge(struct comparison *comparison);
void comparison_release(struct comparison *comparison);

void comparison_append(GString *out, const struct style *style,
		       const struct comparison *comparison);
json_object *comparison_json(const struct comparison *comparison);

#endif
