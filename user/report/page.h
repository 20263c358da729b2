/* An analysis as one HTML page that needs nothing else. */
#ifndef REPORT_PAGE_H
#define REPORT_PAGE_H

#include "report/analysis.h"

/* The analysis must have been read with timelines. */
void page_append(GString *out, const struct analysis *analysis);

#endif
