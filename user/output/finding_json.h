/* Findings in the JSON of docs/json.md. */
#ifndef OUTPUT_FINDING_JSON_H
#define OUTPUT_FINDING_JSON_H

#include <json-c/json_object.h>

#include "findings/findings.h"

/* Adds "findings" and "verdict", and frees them. */
void finding_json_add(json_object *object, struct findings *findings);

#endif
