/* Stacks as the lines that flamegraph.pl and speedscope read: "outer;inner 1200". */
#ifndef REPORT_FOLDED_H
#define REPORT_FOLDED_H

#include "report/analysis.h"

/* The numbers are nanoseconds, or for allocations bytes. */
void folded_append(GString *out, const struct analysis *analysis, enum origin_kind kind);

#endif
