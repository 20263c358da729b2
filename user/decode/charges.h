/* An origin's message comes just before that of the span that it is charged with, and waits here.
 */
#ifndef DECODE_CHARGES_H
#define DECODE_CHARGES_H

#include "model/event.h"

struct charges;

/* The handler gets those whose span was lost, as events of their own. */
struct charges *charges_new(event_handler *handler, void *context);
void charges_free(struct charges *charges);

/* False if this EVENT_ORIGIN is for no span. */
bool charges_hold(struct charges *charges, const struct gc_event *event);

/* Gives a span its trigger and its late thread, which last until the next call. */
void charges_attach(struct charges *charges, struct gc_event *span);

#endif
