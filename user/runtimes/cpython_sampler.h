/* The thresholds of CPython's main interpreter, and what its last full collection kept. */
#ifndef RUNTIMES_CPYTHON_SAMPLER_H
#define RUNTIMES_CPYTHON_SAMPLER_H

#include "resolve/planner.h"
#include "resolve/sampler.h"
#include "runtimes/cpython_layout.h"

void cpython_sampler_plan(struct planner *planner, const struct cpython_layout *layout);
void cpython_sampler_run(struct sampler *sampler);

#endif
