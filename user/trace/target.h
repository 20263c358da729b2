/* A process in the scope, as the tracer keeps it. */
#ifndef TRACE_TARGET_H
#define TRACE_TARGET_H

#include "attach/kernel.h"
#include "model/snapshot.h"
#include "scope/space.h"
#include "trace/counters.h"
#include "trace/files.h"

/* A file that the target maps. */
struct use {
	struct file *file;
	struct mapping mapping;
	struct link *link;
	bool is_settled; /* hooked, or known to need no hooks */
	bool is_mapped;	 /* at the last scan */
	u64 born_ns;	 /* of the file, if it has expired beneath this mapping; or 0 */
	u64 put_off_ns;	 /* since when its hooking has awaited settle_review(), or 0 */
};

/* One runtime in the target, and the names that the kernel side has used for it. */
struct presence {
	u8 runtime;
	struct process *process;
	GHashTable *names;   /* hashed names to their text */
	GHashTable *paths;   /* hashes of paths to their struct span */
	GHashTable *doubts;  /* thread IDs to the spans that await a verdict */
	GHashTable *threads; /* the target's */
};

struct target {
	u32 pid;
	u64 identity; /* 0 until the kernel side has mentioned it */
	char comm[NAME_SIZE];
	char *cgroup;
	u32 uid;
	bool is_named; /* by -p, or as the command */
	bool is_held;
	bool is_locked;	 /* its last scan timed out */
	bool is_drained; /* it has exited, and the next drain takes its last rows */
	u64 exited_ns;	 /* or 0 */
	u64 new_code_ns; /* since when it has had code that may need hooks, or 0 */
	u64 observed_until_ns;
	u32 unsettled;	      /* of its uses */
	GPtrArray *uses;      /* of struct use */
	GPtrArray *presences; /* of struct presence */
	GHashTable *threads;  /* IDs to names */
	struct counters *counters;
	struct link **faults; /* reports its children; counted, as descendants share it */
	char *caveat;	      /* of a runtime in it, or NULL */
	char *problem;	      /* why a runtime in it is not traced, or NULL */
};

struct target *target_new(u32 pid);
void target_free(struct target *target);
void target_free_use(struct use *use);

/* Its name, cgroup and user. If it is gone, they stay as they were. */
void target_read_labels(struct target *target);

/* Has its children report before they run. False and errno if it fails. */
bool target_watch_children(struct target *target, const struct kernel *kernel);

/* Removes its probes, and keeps its files for the names that are still to be read. */
void target_unhook(struct target *target);

/*
 * Adds a use for each mapped file that has none. `files` starts to inspect those that are new to
 * it. Notes which are no longer mapped. False and errno if the process cannot be read.
 */
bool target_scan(struct target *target, struct files *files);

struct use *target_find_use(const struct target *target, const struct file *file);
struct use *target_find_mapping(const struct target *target, const struct mapping *mapping);
struct presence *target_find_presence(const struct target *target, u8 runtime);
struct presence *target_add_presence(struct target *target, struct snapshot *snapshot,
				     const struct plan_runtime *planned);

/* Such as "HotSpot 21". */
char *target_describe_runtime(const struct plan_runtime *planned);

/* Where its registry of counters is in the process, or 0. */
u64 target_registry_address(const struct use *use);

#endif
