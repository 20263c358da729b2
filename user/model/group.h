/* Processes taken together: those of one service, or all of a snapshot. */
#ifndef MODEL_GROUP_H
#define MODEL_GROUP_H

#include "model/cost.h"
#include "model/snapshot.h"

struct group {
	GPtrArray *processes; /* which belong to the snapshot */
	const struct process *worst;
	u32 idle;		/* of them; their time does not dilute the shares */
	u64 recent_idle_ns;	/* their time in the current interval */
	bool *is_idle;		/* for each of them */
	struct figures figures; /* merged */
	struct cost cost;
};

/* Of their totals, or else of the current interval. There must be at least one process. */
struct group *group_new(GPtrArray *processes, bool of_totals);
void group_free(struct group *group);

/* A group for each service, costliest first. Freeing the array frees them. */
GPtrArray *group_by_service(const GPtrArray *processes, bool of_totals);

/* The same, with a group for each process. */
GPtrArray *group_each(const GPtrArray *processes, bool of_totals);

#endif
