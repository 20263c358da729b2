/* What a JVM tells of itself: its collector, the flags that size its heap, and its GC threads. */
#ifndef RUNTIMES_HOTSPOT_SAMPLER_H
#define RUNTIMES_HOTSPOT_SAMPLER_H

#include "resolve/sampler.h"

void hotspot_sampler_run(struct sampler *sampler);

#endif
