/*
 * Most programs on a host have no runtime and end within milliseconds. So a process that has mapped
 * only files that had none is looked at a little later, if it is still there. It cannot be left
 * out, since such a file may have been rewritten.
 */
#ifndef TARGETS_POSTPONED_H
#define TARGETS_POSTPONED_H

#include "targets/members.h"

struct postponed *postponed_new(struct targets *targets);
void postponed_free(struct postponed *postponed);

void postponed_add(struct postponed *postponed, u32 pid, u64 time_ns);

#endif
