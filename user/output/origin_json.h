/* Triggers, late threads and allocating stacks, as docs/json.md has them. */
#ifndef OUTPUT_ORIGIN_JSON_H
#define OUTPUT_ORIGIN_JSON_H

#include <json-c/json_object.h>

#include "model/event.h"

/* Its stack, its sums, and whether it is explicit. */
json_object *origin_json_of(const struct origin *origin);

void origin_json_add_stack(json_object *object, const struct callstack *stack);

/* An array for each kind that it has. A line's processes share a limit on the length of those. */
void origin_json_add_all(json_object *object, const struct origins *origins, bool final,
			 guint processes);

/* "trigger" and "late", for those that the span has. */
void origin_json_add_of_span(json_object *object, const struct gc_event *span);

#endif
