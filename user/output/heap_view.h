/* The parts of the view that come from gcbpf.h: allocations, chunks, types, memory and values. */
#ifndef OUTPUT_HEAP_VIEW_H
#define OUTPUT_HEAP_VIEW_H

#include "model/snapshot.h"
#include "output/style.h"

#define TOP_TYPES 10

void heap_view_append(GString *out, const struct style *style, const struct process *process,
		      const struct figures *figures);

/* Two of its tables, as in table.h. The caller frees them. */
GPtrArray *heap_view_events(const struct figures *figures);
GPtrArray *heap_view_types(const struct process *process, const struct figures *figures);

/* As it would be written in a program. The caller frees it. */
char *heap_view_reading(const struct reading *reading);

#endif
