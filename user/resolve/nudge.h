/*
 * Moves a probe to a nearby instruction that the kernel emulates. It moves only where the probe
 * fires exactly as often, with no call between, and finds all of `needs` (STATE_*) the same.
 * `code` is from code_function().
 */
#ifndef RESOLVE_NUDGE_H
#define RESOLVE_NUDGE_H

#include "resolve/code.h"

/* Where to probe the function's entry. */
u64 nudge_entry(const GArray *code, u64 needs);

/* Appends to `addresses` (u64) where to probe one of its exits. */
void nudge_exit(const GArray *code, const struct decoded *exit, u64 needs, GArray *addresses);

#endif
