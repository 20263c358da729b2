/* The parts of the view that come from gcbpf.h: allocations, chunks, types, memory and values. */
#ifndef OUTPUT_HEAP_VIEW_H
#define OUTPUT_HEAP_VIEW_H

#include "model/snapshot.h"
#include "output/style.h"

#define TOP_TYPES 10

void heap_view_append_sizes(GString *out, const struct style *style, const struct figures *figures);
void heap_view_append_memory(GString *out, const struct style *style,
			     const struct figures *figures);
void heap_view_append_values(GString *out, const struct style *style,
			     const struct figures *figures);

/* Two of its tables, as in table.h. The caller frees them. */
GPtrArray *heap_view_events(const struct figures *figures);
GPtrArray *heap_view_types(const struct figures *figures, bool of_totals, bool is_absolute);

/* As it would be written in a program. The caller frees it. */
char *heap_view_reading(const struct reading *reading);

#endif
