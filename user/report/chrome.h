/* Chrome's trace event JSON, which Perfetto and speedscope open. */
#ifndef REPORT_CHROME_H
#define REPORT_CHROME_H

#include "model/event.h"

/* Times are counted from `origin_ns`. */
struct chrome *chrome_new(GString *out, u64 origin_ns);
void chrome_take(struct chrome *chrome, const struct gc_event *event);
void chrome_take_tally(struct chrome *chrome, struct process *process, u64 start_ns);

/* Ends the JSON. */
void chrome_finish(struct chrome *chrome);

#endif
