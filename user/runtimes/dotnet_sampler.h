/* The settings of .NET's collector, and the CPU time of its own threads. */
#ifndef RUNTIMES_DOTNET_SAMPLER_H
#define RUNTIMES_DOTNET_SAMPLER_H

#include "resolve/planner.h"
#include "resolve/sampler.h"

/* Returns the address of a byte that is set under the server collector, or 0. */
u64 dotnet_sampler_plan(struct planner *planner);
void dotnet_sampler_run(struct sampler *sampler);

#endif
