/* The targets of a scope: finding them, hooking their runtimes, and following them to their end. */
#ifndef TRACE_ROSTER_H
#define TRACE_ROSTER_H

#include "attach/kernel.h"
#include "scope/scope.h"
#include "trace/target.h"

struct roster_config {
	struct event_base *loop;
	struct kernel *kernel;
	struct snapshot *snapshot;
	const struct scope *scope;
	unsigned int classes;
	void *context;
	/* A target has nothing left to inspect. It may have no runtime. */
	void (*settled)(void *context, struct target *target);
	void (*hooked)(void *context, struct target *target, struct process *process,
		       u64 missed_ns);
	void (*changed)(void *context); /* anything else that roster_count() shows */
};

struct roster_count {
	u32 live, named, with_runtime, unsettled;
};

struct roster *roster_new(const struct roster_config *config);
void roster_free(struct roster *roster);

/* Takes on the processes that are in the scope now, or else the command `pid`. Says why not. */
bool roster_start(struct roster *roster, u32 command_pid);

/* Removes every probe, in the background, and lets held processes go on. */
void roster_stop(struct roster *roster);

/* After notices were lost: reads everything afresh. */
void roster_resynchronise(struct roster *roster);

bool roster_knows(struct roster *roster, u64 identity);

/* The runtime and process that the kernel side means. NULL if it can no longer be told. */
struct presence *roster_presence(struct roster *roster, u64 identity);

struct roster_count roster_count(const struct roster *roster);
u32 roster_departed(const struct roster *roster);
struct files *roster_files(const struct roster *roster);

/* The file of --exe, or NULL. */
const struct file *roster_exe(const struct roster *roster);

/* The live ones, then those that have exited. The caller frees the array. */
GPtrArray *roster_targets(const struct roster *roster);

/* Frees the targets that are marked as drained. */
void roster_bury(struct roster *roster);

#endif
