/* Gathers the events of each cycle, and renders a block when the cycle ends. */
#ifndef OUTPUT_CYCLE_LOG_H
#define OUTPUT_CYCLE_LOG_H

#include "model/event.h"
#include "output/style.h"

/* Cycles that are shorter than `min_ns` go into the running totals, and are not shown. */
struct cycle_log *cycle_log_new(const struct style *style, bool json, u64 min_ns);
void cycle_log_free(struct cycle_log *log);

void cycle_log_take(struct cycle_log *log, GString *out, const struct gc_event *event);
void cycle_log_forget(struct cycle_log *log, const struct process *process);

#endif
