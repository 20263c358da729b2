/* Stacks as a profile for `go tool pprof`. */
#ifndef REPORT_PPROF_H
#define REPORT_PPROF_H

#include "report/analysis.h"

/* It holds every kind of origin, and opens on this one. */
void pprof_append(GString *out, const struct analysis *analysis, enum origin_kind kind);

#endif
