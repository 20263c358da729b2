/* Writes down what a process's figures hold beyond its events. */
#ifndef RECORDING_TALLY_H
#define RECORDING_TALLY_H

#include "recording/builder.h"

enum tally_totals {
	TOTALS_NONE,
	TOTALS_OF_TABLES,
	TOTALS_OF_SPANS_TOO, /* which the events give exactly, unless some were lost */
};

/* Of the interval that has just been closed, at `end_ns` on the clock of `seen_until_ns`. */
void tally_add(struct builder *builder, struct process *process, u64 end_ns,
	       enum tally_totals totals);

#endif
