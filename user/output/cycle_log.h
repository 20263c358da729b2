/* Gathers the events of each cycle, and renders a block when the cycle ends. */
#ifndef OUTPUT_CYCLE_LOG_H
#define OUTPUT_CYCLE_LOG_H

#include "model/event.h"
#include "output/style.h"

struct cycle_log {
	const struct style *style;
	bool json;
	u64 min_ns; /* shorter cycles go into the running totals, and are not shown */
};

void cycle_log_take(const struct cycle_log *log, GString *out, const struct gc_event *event);

#endif
