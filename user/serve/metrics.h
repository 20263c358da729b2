/* The metrics that gcbpf exports. */
#ifndef SERVE_METRICS_H
#define SERVE_METRICS_H

#include "serve/exposition.h"
#include "serve/services.h"

GBytes *metrics_render(const struct services *services, enum format format);

#endif
