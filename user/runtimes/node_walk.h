/* What the parts of the walk of node_stacks.c share. */
#ifndef RUNTIMES_NODE_WALK_H
#define RUNTIMES_NODE_WALK_H

#include "resolve/naming.h"
#include "resolve/walker.h"
#include "runtimes/node_layout.h"

#define SMI 4 /* the upper half of a slot */
#define STRING_TYPES 128

struct build {
	struct walker *w;
	struct node_layout at;
};

#define DO(a, code, b) walker_do(w, a, WALK_##code, b)
#define IF(a, test, b) WALKER_IF(w, a, WALK_IF_##test, b)
#define BREAK_IF(a, test, b) walker_break_if(w, a, WALK_IF_##test, b)
#define CONTINUE_IF(a, test, b) walker_continue_if(w, a, WALK_IF_##test, b)
#define LOAD(base, offset) walker_load(w, base, offset, 8)
#define LOAD_SMI(base, offset) walker_load(w, base, (offset) + SMI, -4)
#define PLUS walker_plus
#define LET(variable, value) walker_assign(w, variable, value)
#define NEW(value) walker_variable(w, value)
#define ZERO WORD(0)

/* Of anything that may not be an object at all, and then 0, which is a string's. */
static inline struct word node_walk_type(const struct build *build, struct word object)
{
	return walker_try_load(build->w, walker_try_load(build->w, object, -1, 8),
			       build->at.map_type, 2);
}

/* node_places.c: describes the calls of a frame, whose function is `shared`. */
void node_places_describe(const struct build *build, struct word fp, struct word pc,
			  struct word shared, struct word has_script);

/* node_calls.c: these each describe one call, but for the last. */
void node_calls_send(const struct build *build, struct word shared, struct word position);
void node_calls_send_unknown(struct walker *w);
void node_calls_send_outermost_first(struct walker *w);

#endif
