/* Writes down what a process's figures hold beyond its events. */
#ifndef RECORDING_TALLY_H
#define RECORDING_TALLY_H

#include "recording/draft.h"

/* Of the interval that has just been closed. */
void tally_add(struct draft *draft, struct process *process, bool with_totals);

#endif
