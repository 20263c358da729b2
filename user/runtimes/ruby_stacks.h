/* The Ruby stack of the thread that starts a collection. */
#ifndef RUNTIMES_RUBY_STACKS_H
#define RUNTIMES_RUBY_STACKS_H

#include "resolve/naming.h"
#include "resolve/planner.h"
#include "runtimes/ruby_layout.h"

/* NOTHING if there is no walk. It is for a thread that is inside the collector. */
struct value ruby_stacks_walk(struct planner *planner, const struct ruby_layout *layout);
void ruby_stacks_name(struct naming *naming);

#endif
