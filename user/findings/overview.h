/* The findings of several processes, judged service by service. */
#ifndef FINDINGS_OVERVIEW_H
#define FINDINGS_OVERVIEW_H

#include "findings/findings.h"

/* Of their totals. A finding says whose it is, unless it is of them all. */
struct findings *overview_of(const GPtrArray *processes);

/* The same, for a group of totals that is one service. */
struct findings *overview_of_service(const struct group *service);

#endif
