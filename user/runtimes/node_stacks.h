#ifndef RUNTIMES_NODE_STACKS_H
#define RUNTIMES_NODE_STACKS_H

#include "resolve/naming.h"
#include "resolve/planner.h"
#include "runtimes/node_functions.h"

/* For TRIGGER(), with the heap as its argument, before the collection has moved anything. */
struct value node_stacks_plan(struct planner *planner, const struct v8_place *places);
void node_stacks_name(struct naming *naming);
void node_stacks_name_deno(struct naming *naming);

#endif
