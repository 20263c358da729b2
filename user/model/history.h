/* What takes a process's events in their order, and so only a recording can tell. */
#ifndef MODEL_HISTORY_H
#define MODEL_HISTORY_H

#include "model/event.h"
#include "model/mmu.h"
#include "model/timeline.h"

/* What the heap's sizes around collections tell. */
struct growth {
	u64 collections;
	u64 grown_bytes, most_grown_bytes; /* between two collections */
	u64 freed_bytes, untold_bytes;	   /* by pauses with sizes, and by those without */
	u64 firsts, first_freed_bytes;	   /* of the collections with no known one before them */
	u64 last_after, last_sure_bytes;
	bool has_last, had_unsized_pause; /* since the last collection */
};

/* In bytes for each second that was observed, or NAN. */
struct rates {
	double allocated, reclaimed;
};

struct history {
	struct mmu *mmu;
	u64 pauses;
	/* Runtimes give heap sizes with their pauses, with their cycles, or with both. */
	struct growth by_pause, by_cycle;
	struct timeline *timeline; /* NULL unless the caller gives it one */
};

/* Finds or adds it. */
struct history *history_of(struct process *process);
void history_free(struct history *history);
void history_take(struct history *history, const struct gc_event *event);

/* Some events are missing before the next. */
void history_interrupt(struct history *history);

/* NAN where it cannot be told. */
double history_utilisation(const struct process *process, int window);
struct rates history_rates(const struct process *process);

#endif
