/* Turns a definition into hooks, as a table in user/runtimes/ would give them. */
#ifndef DEFINITIONS_COMPILE_H
#define DEFINITIONS_COMPILE_H

#include "definitions/definition.h"
#include "resolve/planner.h"

/* A name that the file lacks refuses the runtime, with the line and the nearest names. */
void compile_definition(struct planner *planner, const struct definition *definition);

#endif
