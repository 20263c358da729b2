/* Moves what the kernel side has aggregated into each process's recent figures. */
#ifndef TRACE_COLLECT_H
#define TRACE_COLLECT_H

#include "trace/roster.h"

/* Takes the map that was last swapped out. Returns how many rows were of no known process. */
u64 collect_rows(struct kernel *kernel, struct roster *roster);

#endif
