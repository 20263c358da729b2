/* The targets of a scope: finding them, hooking their runtimes, and following them to their end. */
#ifndef TARGETS_TARGETS_H
#define TARGETS_TARGETS_H

#include "targets/members.h"

struct targets_count {
	u32 live, named, with_runtime, pending;
};

/* Call it before there are other threads. Says why if it fails. */
struct targets *targets_new(const struct targets_config *config);

/* Takes on the processes that are in the scope now, or else the command `pid`. Says why not. */
bool targets_start(struct targets *targets, u32 command_pid);

/* Removes every probe, in the background, and lets a held command go on. */
void targets_stop(struct targets *targets);
void targets_free(struct targets *targets);

/* After notices were lost: reads everything afresh. */
void targets_resynchronise(struct targets *targets);

/* The runtime and process that the kernel side means. NULL if it can no longer be told. */
struct instance *targets_instance(struct targets *targets, u64 identity);

struct targets_count targets_count(const struct targets *targets);

/* The live ones, then those that have exited. The caller frees the array. */
GPtrArray *targets_list(const struct targets *targets);

/* After a drain that began at `drained_ns`: frees what is over, and catches up on the rest. */
void targets_review(struct targets *targets, u64 drained_ns);

#endif
