/* What Go's pacer, runtime.gcController, tells: its settings, and the time spent marking. */
#ifndef RUNTIMES_GO_SAMPLER_H
#define RUNTIMES_GO_SAMPLER_H

#include "resolve/gotable.h"
#include "resolve/planner.h"
#include "resolve/sampler.h"

#define GO_CONTROLLER(method) "runtime.(*gcControllerState)." method

/* The pacer forgets its times at each cycle, so a hook adds them to this process variable. */
#define GO_MARKING_NS 0

/* Offsets in the pacer, or 0 where the code does not confirm them. */
struct go_offsets {
	s32 heap_live;
	s32 times; /* of assists, and of dedicated, fractional and idle workers */
};

struct go_offsets go_sampler_plan(struct planner *planner, const struct gotable *table);
void go_sampler_run(struct sampler *sampler);

#endif
