/* Triggers, late threads and allocating stacks, as docs/json.md has them. */
#ifndef OUTPUT_ORIGIN_JSON_H
#define OUTPUT_ORIGIN_JSON_H

#include <json-c/json_object.h>

#include "model/origin.h"

json_object *origin_json_of(const struct origin *origin);

/* An array for each kind that it has. */
void origin_json_add_all(json_object *object, const struct origins *origins);

#endif
