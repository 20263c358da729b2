/*
 * /metrics and /healthz, on the tracer's event loop.
 *
 * Every scrape sees figures that are newer than its request. Scrapes that wait together share one
 * refresh and one body, and past a short burst they are spaced out to leave time for tracing.
 */
#ifndef SERVE_HTTP_H
#define SERVE_HTTP_H

#include <event2/event.h>

#include "serve/metrics.h"

struct http_config {
	struct event_base *loop;
	int listener; /* becomes the server's */
	const struct services *services;
	/* Brings `services` up to date, and later calls refreshed(http). */
	void (*refresh)(void *context, void (*refreshed)(void *http), void *http);
	void *context;
};

struct http;

struct http *http_new(const struct http_config *config);

/* No refresh may finish after this. */
void http_free(struct http *http);

#endif
