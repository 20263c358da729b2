/* A distribution of durations as rows of bars, each twice as wide a range as the last. */
#ifndef OUTPUT_HISTOGRAM_H
#define OUTPUT_HISTOGRAM_H

#include "model/stats.h"
#include "output/style.h"

void histogram_append(GString *out, const struct style *style, const struct stats *stats);

#endif
