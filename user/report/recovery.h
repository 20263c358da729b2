/* How the findings differ between two recordings. */
#ifndef REPORT_RECOVERY_H
#define REPORT_RECOVERY_H

#include <json-c/json_object.h>

#include "model/snapshot.h"
#include "output/style.h"

void recovery_append(GString *out, const struct style *style, const struct snapshot *before,
		     const struct snapshot *after);

/* Adds "findings", with the kinds that are "gone", "remaining", "new" and "unjudged". */
void recovery_put_json(json_object *object, const struct snapshot *before,
		       const struct snapshot *after);

#endif
