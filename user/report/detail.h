/* What the listing and the trace both say of one event. */
#ifndef REPORT_DETAIL_H
#define REPORT_DETAIL_H

#include "model/event.h"
#include "output/json.h"

/* "pause", "concurrent", "stall", "other_stop", "phase", "cycle", "count", "mark", ... */
const char *detail_kind(const struct gc_event *event);

/* Its own, or one such as "NewChunk" or "waiting". */
const char *detail_name(const struct gc_event *event);

/* "marked" or "unmarked" after a chunk operation; otherwise NULL. */
const char *detail_mark_state(enum gcbpf_event operation);

/* All but its kind, name, time and thread. */
json_object *detail_json(const struct gc_event *event);

#endif
