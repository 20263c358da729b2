/* The limits of the heap of Node.js's main thread. */
#ifndef RUNTIMES_NODE_SAMPLER_H
#define RUNTIMES_NODE_SAMPLER_H

#include "resolve/planner.h"
#include "resolve/sampler.h"

/* A hook leaves that heap in this process variable. */
#define NODE_MAIN_HEAP 1

void node_sampler_plan(struct planner *planner);
void node_sampler_run(struct sampler *sampler);

#endif
