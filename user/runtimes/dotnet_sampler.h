/* The settings of .NET's collector, and the CPU time of its own threads. */
#ifndef RUNTIMES_DOTNET_SAMPLER_H
#define RUNTIMES_DOTNET_SAMPLER_H

#include "resolve/planner.h"
#include "resolve/sampler.h"

#define DOTNET_COLLECTORS 2 /* workstation and server are compiled separately */

/*
 * `collectors` are the addresses of their counts of collections, or 0. Returns the address of a
 * byte that is set under the server collector, or 0.
 */
u64 dotnet_sampler_plan(struct planner *planner, const u64 collectors[DOTNET_COLLECTORS]);
void dotnet_sampler_run(struct sampler *sampler);

#endif
