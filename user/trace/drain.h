/* Reading what the kernel side sends: notices and events as they come, and rows when asked. */
#ifndef TRACE_DRAIN_H
#define TRACE_DRAIN_H

#include "decode/events.h"
#include "targets/targets.h"

struct drain_config {
	struct targets *targets;
	struct events_config events;
	void *context;
	void (*events_done)(void *context); /* after each batch */
	void (*rows_filling)(void *context);
	void (*done)(void *context);
};

/* Says why if it fails. */
struct drain *drain_new(const struct drain_config *config);
void drain_free(struct drain *drain);

/* Events wait in their ring until this. With `is_polled` they are read 20 times a second. */
void drain_follow_events(struct drain *drain, bool is_polled);

/* Takes the notices that have been sent so far, which a wide scope otherwise reads in batches. */
void drain_catch_up(struct drain *drain);

/* Brings every process's recent figures up to now, and then calls `done`. One at a time. */
void drain_start(struct drain *drain, bool is_final);

#endif
