/* Turns the messages of the event ring into the model's events. */
#ifndef DECODE_EVENTS_H
#define DECODE_EVENTS_H

#include "decode/decode.h"
#include "model/event.h"

struct events_config {
	struct kernel *kernel;
	struct snapshot *snapshot;
	u32 streams; /* `handler` gets only what these ask for */
	u64 min_pause_ns;
	event_handler *handler;
	void *context;
};

struct events *events_new(const struct events_config *config);
void events_free(struct events *events);

/* Call it before each batch: the wall clock may have been set. */
void events_read_clock(struct events *events);
void events_take(struct events *events, const struct decoder *decoder,
		 const struct message *message);

/* Nothing more will come from it, so the pauses that are still tentative were not nested. */
void events_close_instance(struct events *events, struct instance *instance);

#endif
