/* Reading a process's CPU time and memory, and what its runtime keeps about itself. */
#ifndef TARGETS_SAMPLE_H
#define TARGETS_SAMPLE_H

#include "targets/members.h"

/* Starts to follow an instance whose file is mapped with that bias. */
void sample_follow(struct target *target, struct instance *instance,
		   const struct plan_runtime *planned, u64 bias);

void sample_stop(struct instance *instance);

/* As counters_read(), for each of its instances. Returns how many reads it has started. */
u32 sample_read(struct target *target, counters_done *done, void *context);

/* Whether a runtime's first reading, which its stacks may need, is under way and not overdue. */
bool sample_is_awaited(const struct target *target);

/* Stops reading it. `cpu_ns` is all that it has used, or 0 if it has not exited. */
void sample_end(struct target *target, u64 cpu_ns);

#endif
