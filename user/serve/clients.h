/*
 * Bounds what HTTP clients can hold: descriptors, memory and time. libevent 2.1 has no cap on
 * connections, and its timeout starts again at every byte.
 */
#ifndef SERVE_CLIENTS_H
#define SERVE_CLIENTS_H

#include <event2/http.h>

#define CLIENTS_LIMIT 256
#define CLIENT_SECONDS 30

struct clients;

struct clients *clients_new(struct event_base *loop, struct evhttp *http);

/* After evhttp_free(). */
void clients_free(struct clients *clients);

/* Drops those that are over a limit, oldest first. */
void clients_prune(struct clients *clients);

#endif
