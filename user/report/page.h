/* A study as one HTML page that needs nothing else. */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include "report/study.h"

/* The study must have been read with timelines. */
void page_append(GString *out, const struct study *study);

#endif
