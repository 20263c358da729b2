/* An analysis as text or JSON: the live view's totals, and what only a recording can tell. */
#ifndef REPORT_SUMMARY_H
#define REPORT_SUMMARY_H

#include "base/units.h"
#include "output/json.h"
#include "output/style.h"
#include "report/analysis.h"

void summary_append(GString *out, const struct style *style, const struct analysis *analysis);

/* A line that says what the file covers, and any caveats beneath it. */
void summary_append_source(GString *out, const struct style *style, const struct source *source);

json_object *summary_json(const struct analysis *analysis);
json_object *summary_json_with_origins(const struct analysis *analysis,
				       const struct process *process);
json_object *summary_json_of_process(const struct analysis *analysis,
				     const struct process *process);
void summary_put_sources(json_object *object, const struct analysis *analysis);

/* These give "-" for NAN. */
struct quantity summary_rate(double bytes_per_second);
struct quantity summary_share(double fraction);

#endif
