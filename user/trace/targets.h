/* The inside of a roster: its tables of targets, and who the kernel side means. */
#ifndef TRACE_TARGETS_H
#define TRACE_TARGETS_H

#include "trace/roster.h"

struct roster {
	struct roster_config config;
	struct files *files;
	struct hold *hold;
	struct sideband *sideband;
	struct file *exe;
	GHashTable *live;     /* by PID */
	GHashTable *departed; /* by identity: they have exited, and may still have rows */
	GPtrArray *retired;   /* uses that are over, whose files may still be named in rows */
	GHashTable *remapped; /* PIDs in this side-band batch, to when they first mapped code */
	GHashTable *untraced; /* PIDs with a problem, which may have been dismissed for it */
	bool shares_all;      /* every process that maps any file is in the scope */
	bool is_stopped;
};

struct target *targets_find(const struct roster *roster, u32 pid);
struct target *targets_add(struct roster *roster, u32 pid, const struct target *parent);
void targets_depart(struct roster *roster, struct target *target, u64 time_ns);

/* For a process that goes on running, but is of no more interest. */
void targets_dismiss(struct roster *roster, struct target *target);

/*
 * Unhooks and takes away some of a target's uses, and returns whether any had probes. Those would
 * fire beside new ones on the same file until link_wait_until_freed().
 */
typedef bool use_test(const struct use *use, const void *context);
bool targets_retire(struct roster *roster, struct target *target, use_test *is_over,
		    const void *context);

/* For a process that the kernel side may not know of. NULL if it is gone. */
struct target *targets_enrol(struct roster *roster, u32 pid);

/* NULL if it is a stranger. */
struct target *targets_identify(struct roster *roster, u64 identity);

struct presence *targets_presence_in(struct roster *roster, struct target *target, u8 runtime);

#endif
