/* What is wrong, and what to change. Every output takes that from here. */
#ifndef FINDINGS_FINDINGS_H
#define FINDINGS_FINDINGS_H

#include "model/group.h"

/* In the order in which they are tried: causes, and then their possible symptoms. */
enum finding_kind {
	FINDING_OPEN_PAUSE,
	FINDING_BLOCKED_CALL,
	FINDING_BLOCKED_DISK,
	FINDING_PAGING,
	FINDING_STOPPED,
	FINDING_LATE_THREAD,
	FINDING_DIRECT_MEMORY,
	FINDING_EXPLICIT,
	FINDING_METASPACE,
	FINDING_LARGE_OBJECTS,
	FINDING_EXTERNAL_MEMORY,
	FINDING_FINALIZERS,
	FINDING_LEAK,
	FINDING_HEAP_AT_LIMIT,
	FINDING_FUTILE,
	FINDING_CYCLIC_GARBAGE,
	FINDING_CPU_LIMIT,
	FINDING_ALLOCATION_STALLS,
	FINDING_SMALL_YOUNG,
	FINDING_SMALL_HEAP,
	FINDING_UNEXPLAINED,
	FINDING_CPU_CONTENTION,
	FINDING_OFF_CPU,
	FINDING_KINDS,
};

struct finding {
	enum finding_kind kind;
	GString *summary; /* what is wrong, with the figures that show it */
	GString *advice;  /* what stands between backquotes is to be used as it is */
	double cost;	  /* a share of time, as cost_severity() is */
};

enum verdict {
	VERDICT_UNKNOWN, /* too short a watch, or figures that cannot tell */
	VERDICT_HEALTHY,
	VERDICT_FINDINGS,
};

struct findings {
	enum verdict verdict;
	char *all_clear; /* a line to show where there is no finding; otherwise NULL */
	u32 unjudged;	 /* a bit for each kind that these figures could not have shown */
	u32 count;
	struct finding items[FINDING_KINDS]; /* costliest first, and one of each kind at most */
};

/*
 * `figures` are any stretch of the process's, or those of its service merged. The process gives the
 * runtime, its settings and the live heap.
 */
struct findings *findings_of(const struct process *process, const struct figures *figures);
void findings_free(struct findings *findings);

/* After items have been added. */
void findings_rank(struct findings *findings);

/* NULL if there is none of that kind. */
const struct finding *findings_find(const struct findings *findings, enum finding_kind kind);

/* As in the JSON and the metrics: "explicit_collections", "heap_at_limit", ... */
const char *findings_kind_name(enum finding_kind kind);

#endif
