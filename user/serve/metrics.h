/* The metrics that gcbpf exports. */
#ifndef SERVE_METRICS_H
#define SERVE_METRICS_H

#include "serve/exposition.h"
#include "serve/services.h"

GBytes *metrics_render(const struct services *services, enum format format);

/* The same series, for a format that has each service's together. */
void metrics_write_service(struct exposition *out, const struct service *service);
void metrics_write_own(struct exposition *out, const struct services *services);

#endif
