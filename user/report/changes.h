/* The settings that differ between two recordings. */
#ifndef REPORT_CHANGES_H
#define REPORT_CHANGES_H

#include "model/snapshot.h"

/* Of the costliest service, as strings such as "Serial, 192 MB → G1, 1 GB". */
GPtrArray *changes_between(const struct snapshot *before, const struct snapshot *after);

#endif
