/* Puts what a verified block holds back into the model. */
#ifndef RECORDING_RESTORE_H
#define RECORDING_RESTORE_H

#include "recording/stack_table.h"

/* A block's tables, as the model's objects. */
struct restore {
	Recording__Block *block;
	struct stack_reader *stacks; /* of the file */
	char **strings;		     /* clean */
	struct process **processes;
	struct span **paths; /* in their processes' totals */
};

/* The caller has filled in `processes`, which then belongs to this. */
void restore_open(struct restore *restore);
void restore_close(struct restore *restore);

/* Adds the events that start in the range to their processes' totals, and hands each one over. */
void restore_events(const struct restore *restore, u64 from_ns, u64 to_ns, event_handler *handler,
		    void *context);

/* Adds this share of a tally to `figures`. */
void restore_tally(const struct restore *restore, const Recording__Tally *tally, double share,
		   struct figures *figures);

void restore_open_pause(const struct restore *restore, const Recording__Tally *tally,
			struct open_pause *open);
void restore_vitals(const struct restore *restore, const Recording__Vitals *item,
		    struct vitals *vitals);

/* Replaces what the events gave. */
void restore_totals(const struct restore *restore, const Recording__Totals *totals,
		    struct figures *figures);

#endif
