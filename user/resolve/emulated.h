/*
 * Moves a probe to a nearby instruction that the kernel emulates. It moves only where the probe
 * fires exactly as often, with no call between, and finds all of `needs` (STATE_*) the same.
 * `code` is from code_function().
 */
#ifndef RESOLVE_EMULATED_H
#define RESOLVE_EMULATED_H

#include "resolve/code.h"

/* Where to probe in place of `from`. */
u64 emulated_forward(const GArray *code, const struct decoded *from, u64 needs);

/* Where to probe the return from one call. 0 if there is no call, or other paths join there. */
u64 emulated_after_call(const GArray *code, const struct decoded *call, u64 needs);

/* Appends to `addresses` (u64) where to probe one of its exits. */
void emulated_exit(const GArray *code, const struct decoded *exit, u64 needs, GArray *addresses);

#endif
