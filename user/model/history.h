/* What takes a process's events in their order, and so only a recording can tell. */
#ifndef MODEL_HISTORY_H
#define MODEL_HISTORY_H

#include "model/event.h"
#include "model/mmu.h"
#include "model/timeline.h"

/* How much the heap grew between collections. */
struct growth {
	u64 collections, bytes;
	u64 first_ns, last_ns, last_after, last_sure_bytes;
	bool had_unsized_pause; /* since the last collection */
};

struct history {
	struct mmu *mmu;
	/* Runtimes give heap sizes with their pauses, with their cycles, or with both. */
	struct growth by_pause, by_cycle;
	struct timeline *timeline; /* NULL unless the caller gives it one */
};

/* Finds or adds it. */
struct history *history_of(struct process *process);
void history_free(struct history *history);
void history_take(struct history *history, const struct gc_event *event);

/* These are NAN where it cannot be told. The rates are in bytes a second. */
double history_utilisation(const struct process *process, int window);
double history_allocation_rate(const struct process *process);
double history_reclaim_rate(const struct process *process);

#endif
