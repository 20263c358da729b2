/* A distribution of durations as rows of bars, each twice as wide a range as the last. */
#ifndef OUTPUT_HISTOGRAM_H
#define OUTPUT_HISTOGRAM_H

#include "model/stats.h"
#include "output/style.h"

#define HISTOGRAM_ROWS (BUCKET_OCTAVES + 1)

void histogram_sum_rows(const struct stats *stats, u64 counts[HISTOGRAM_ROWS]);
void histogram_append_label(GString *out, u32 row);

/* Counts beside time. To keep to the style's most_rows, each row takes a wider range. */
void histogram_append(GString *out, const struct style *style, const char *title,
		      const struct stats *stats);

#endif
