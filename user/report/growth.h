/* The culprits that cost more in one recording than in an earlier one. */
#ifndef REPORT_GROWTH_H
#define REPORT_GROWTH_H

#include <json-c/json_object.h>

#include "model/figures.h"
#include "output/style.h"

/* A blank line and a table, if any grew. */
void growth_append(GString *out, const struct style *style, const struct figures *before,
		   const struct figures *after);

json_object *growth_json(const struct figures *before, const struct figures *after);

#endif
