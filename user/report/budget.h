/* A gate with no baseline: the most that collection may cost each service. */
#ifndef REPORT_BUDGET_H
#define REPORT_BUDGET_H

#include "report/metric.h"
#include "report/summary.h"

/* Zeroed memory is an empty one. */
struct budget {
	u32 chosen; /* a bit for each metric */
	double limits[METRICS];

	enum outcome outcome;
	GString *verdict; /* a line for each complaint */
	json_object *json;
};

/* Adds "paused=5%,wait=50ms", or ends with a usage error. */
void budget_parse(struct budget *budget, const char *text);

void budget_judge(struct budget *budget, const struct analysis *analysis);
void budget_release(struct budget *budget);

#endif
