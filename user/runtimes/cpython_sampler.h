/* The thresholds of CPython's main interpreter, and what its last full collection kept. */
#ifndef RUNTIMES_CPYTHON_SAMPLER_H
#define RUNTIMES_CPYTHON_SAMPLER_H

#include "resolve/planner.h"
#include "resolve/sampler.h"

/* `version` is Py_Version, or 0. */
void cpython_sampler_plan(struct planner *planner, u32 version, bool is_free_threaded);
void cpython_sampler_run(struct sampler *sampler);

#endif
