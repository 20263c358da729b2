/* What Go's pacer, runtime.gcController, tells: its settings, and the time spent marking. */
#ifndef RUNTIMES_GO_SAMPLER_H
#define RUNTIMES_GO_SAMPLER_H

#include "resolve/gotable.h"
#include "resolve/planner.h"
#include "resolve/sampler.h"

/* Go's own calling convention. */
#ifdef __x86_64__
#define GO_ARG_0 "rax"
#define GO_ARG_1 "rbx"
#define GO_ARG_2 "rcx"
#define GO_ARG_3 "rdi"
#define GO_GOROUTINE "r14"
#define GO_FRAME "rbp"
#else
#define GO_ARG_0 "x0"
#define GO_ARG_1 "x1"
#define GO_ARG_2 "x2"
#define GO_ARG_3 "x3"
#define GO_GOROUTINE "x28"
#define GO_FRAME "x29"
#endif

#define GO_AT(function, name) \
	.address = (function).address, .size = (function).size, .found_as = (name)

#define GO_CONTROLLER(method) "runtime.(*gcControllerState)." method

/* The pacer forgets its times at each cycle, so a hook adds them to this process variable. */
#define GO_MARKING_NS 0

/* The fact that has the address of MemProfileRate, if samples of allocation depend on it. */
#define GO_FACT_PROFILE_RATE 0

/* Offsets in the pacer, or 0 where the code does not confirm them. */
struct go_offsets {
	s32 heap_live;
	s32 times; /* of assists, and of dedicated, fractional and idle workers */
};

/* Whether the function of that name refers to an address. */
bool go_sampler_uses(const struct gotable *table, const char *name, u64 address);

struct go_offsets go_sampler_plan(struct planner *planner, const struct gotable *table);
void go_sampler_run(struct sampler *sampler);

#endif
