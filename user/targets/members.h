/* The members of the scope: what is known of each, and who the kernel side means. See target.h. */
#ifndef TARGETS_MEMBERS_H
#define TARGETS_MEMBERS_H

#include "decode/counters.h"
#include "decode/decode.h"
#include "scope/scope.h"
#include "scope/service.h"

enum target_state {
	TARGET_SCANNING,
	TARGET_HOOKING,
	TARGET_BLOCKED,
	TARGET_TRACED,
	TARGET_EXITED,
	TARGET_DRAINED,
};

struct target {
	struct targets *targets;
	enum target_state state;
	u32 pid, uid;
	u32 stand_in;	    /* a thread, once the main one has exited; or 0 */
	u64 thread_exit_ns; /* of the one before */
	u64 identity;	    /* 0 until the kernel side has mentioned it */
	char comm[NAME_SIZE];
	char *cgroup;		     /* or NULL */
	struct service_names *names; /* or NULL; see labels.h */
	struct event *names_due;
	struct job *names_job;
	u64 born_ns, execed_ns, observed_until_ns, exited_ns;
	bool is_named; /* by -p, or as the command */
	bool is_held;
	bool has_parents_labels;
	bool has_own_probes; /* of a runtime; a child of its does not inherit them */

	struct job *scan;
	bool needs_scan, has_execed; /* since that one began */
	u64 new_code_ns;	     /* since when it has had code that is not yet hooked, or 0 */
	bool may_be_missed;	     /* that code may hold a runtime */
	bool is_ending;		     /* its last scan found no code at all */
	u64 exe_inode;		     /* for --exe, what it must map to stay; 0 once it does */

	GPtrArray *uses;      /* of struct use */
	GPtrArray *instances; /* of struct instance */
	struct codemap code;  /* empty once it is known to need no names from files */
	struct counters *counters;
	char *caveat;  /* of a runtime in it, or NULL */
	char *problem; /* why a runtime in it is not traced, or NULL */
};

struct targets_config {
	struct event_base *loop;
	struct kernel *kernel;
	struct workers *workers;
	struct snapshot *snapshot;
	const struct scope *scope;
	unsigned int classes;
	u32 quota; /* as in struct files_config */
	void *context;
	void (*found)(void *context, const struct process *process, u64 unobserved_ns);
	void (*has_news)(void *context, const struct target *target); /* a problem or a caveat */
	void (*missed)(void *context, const struct target *target);
	void (*changed)(void *context); /* what targets_count() shows */
	void (*failed)(void *context);
	void (*catch_up)(void *context); /* has the notices that wait taken now */
};

struct targets {
	struct targets_config config;
	struct keeper *keeper;
	struct files *files;
	struct sideband *sideband;
	struct postponed *postponed;
	u32 stranger; /* the last process in this batch of mappings that was outside the scope */
	GHashTable *live;     /* by PID */
	GHashTable *departed; /* by identity */
	GHashTable *woken;    /* a set */
	GHashTable *untraced; /* PIDs with a problem, which may have been dismissed for it */
	GHashTable *leaving;  /* PIDs of freed targets, which the kernel side may still hold */
	struct event *advance;
	bool is_stopped;

	/* For --exe. */
	struct file *exe; /* NULL until its path has been opened */
	struct job *exe_lookup;
	u64 exe_checked_ns;
};

struct target *members_find(const struct targets *targets, u32 pid);

/* With a parent it takes that one's labels, until it has lasted long enough to be scanned. */
struct target *members_add(struct targets *targets, u32 pid, const struct target *parent);

/* For a process that the kernel side may not know of. NULL if it is gone. */
struct target *members_enrol(struct targets *targets, u32 pid);

/* NULL if it is a stranger. */
struct target *members_identify(struct targets *targets, u64 identity);
void members_move_to_departed(struct target *target);

/* Has target_advance() called from the event loop. */
void members_wake(struct target *target);

void members_note_problem(struct target *target, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Its name, cgroup and user. If it is gone, they stay as they were. */
void members_read_labels(struct target *target);
void members_copy_labels(const struct target *target, struct process *process);

/* These find or add. The last is NULL if no file that it may map has the runtime. */
struct counters *members_counters(struct target *target);
void members_describe(struct process *process, const struct plan_runtime *planned);
struct instance *members_planned_instance(struct target *target,
					  const struct plan_runtime *planned);
struct instance *members_instance(struct target *target, u8 runtime);

struct instance *members_find_instance(const struct target *target, u8 runtime);

/* Tells the kernel side where its counters are, to save them at its end. */
void members_publish_registries(struct target *target);

#endif
