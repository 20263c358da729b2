/* The families of a scrape as OTLP requests, with a resource for each service and one for gcbpf. */
#ifndef OTLP_PAYLOAD_H
#define OTLP_PAYLOAD_H

#include "otlp/exporter.h"
#include "serve/services.h"

/* A request is closed once it has this much. Receivers commonly take 4 or 20 MiB. */
#define PAYLOAD_REQUEST_BYTES (3 << 20)

/* Returns GBytes. `services` has just taken the snapshot. */
GPtrArray *payload_render(const struct exporter *exporter, const struct services *services,
			  const struct snapshot *snapshot);

#endif
