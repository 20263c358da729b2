/* The table of spans: all of them if the style is verbose, or else where the time goes. */
#ifndef OUTPUT_SPAN_TABLE_H
#define OUTPUT_SPAN_TABLE_H

#include "base/units.h"
#include "model/figures.h"
#include "output/style.h"

guint span_table_count(const struct figures *figures);

/* Returns how many spans it left out. */
guint span_table_append(GString *out, const struct style *style, const struct figures *figures);

/* Empty if it only repeats the maximum, unless the style is verbose. */
struct quantity span_table_quantile(const struct style *style, const struct stats *stats,
				    double fraction);

#endif
