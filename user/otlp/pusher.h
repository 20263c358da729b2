/*
 * Delivers pushes from a thread of its own, with the retries that OTLP asks for.
 *
 * Sums are cumulative, so a newer push says all that an older one did. It takes the older one's
 * place, and at most two are ever held: one that is being sent, and one that waits.
 */
#ifndef OTLP_PUSHER_H
#define OTLP_PUSHER_H

#include "otlp/exporter.h"
#include "serve/services.h"

struct pusher;

/* Takes over the exporter. Says why if it returns NULL. */
struct pusher *pusher_new(struct exporter *exporter);

/* Takes over the requests of one push, and returns at once. */
void pusher_offer(struct pusher *pusher, GPtrArray *requests, bool is_last);

struct push_counts pusher_counts(struct pusher *pusher);

/*
 * Waits for the last push, until the exporter's timeout or a signal, and frees the pusher. Says so
 * and returns false if there was one and it did not arrive.
 */
bool pusher_finish(struct pusher *pusher);

#endif
