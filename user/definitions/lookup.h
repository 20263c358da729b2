/* Which of a definition's names a file has, and what it has instead. */
#ifndef DEFINITIONS_LOOKUP_H
#define DEFINITIONS_LOOKUP_H

#include "definitions/definition.h"
#include "definitions/nearest.h"
#include "resolve/planner.h"

bool lookup_has(const struct planner *planner, const struct where *where);
bool lookup_has_argument(const struct planner *planner, const struct where *where, int number);

/* Considers the file's functions and probes, or else its variables. */
void lookup_functions(const struct planner *planner, const char *wanted, struct nearest *nearest);
void lookup_variables(const struct planner *planner, const char *wanted, struct nearest *nearest);

/* The name of a copy of the function in which the compiler may have moved arguments, or NULL. */
const char *lookup_clone(const struct planner *planner, const struct where *where);

#endif
