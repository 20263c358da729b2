/* The Python stack of the thread that starts a collection. */
#ifndef RUNTIMES_CPYTHON_STACKS_H
#define RUNTIMES_CPYTHON_STACKS_H

#include "resolve/naming.h"
#include "resolve/planner.h"
#include "runtimes/cpython_layout.h"

/* NOTHING if there is no walk. Its argument is a guess at the thread's state, which it checks. */
struct value cpython_stacks_walk(struct planner *planner, const struct cpython_layout *layout);
void cpython_stacks_name(struct naming *naming);

#endif
