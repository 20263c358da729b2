/* The lines that every text output leads with: who it is, what GC costs it, and its memory. */
#ifndef OUTPUT_HEADLINE_H
#define OUTPUT_HEADLINE_H

#include "model/group.h"
#include "output/style.h"

enum burden {
	BURDEN_PAUSES,
	BURDEN_STALLS,
	BURDEN_CPU,
	BURDENS,
};

/* The one that costs most. */
enum burden headline_burden(const struct cost *cost);

/* "billing.jar 4312", or "gunicorn, all 5 processes". */
struct title headline_title(const struct group *group);

/* These give phrases for style_append_phrases(), to be freed. The costliest comes first. */
GPtrArray *headline_cost(const struct group *group);
GPtrArray *headline_wait(const struct cost *cost);
GPtrArray *headline_worst(const struct group *group, bool of_totals);

void headline_append(GString *out, const struct style *style, const struct group *group,
		     bool of_totals);

#endif
