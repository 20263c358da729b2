/* What every output renders, whether it comes from live maps or from a recording. */
#ifndef MODEL_SNAPSHOT_H
#define MODEL_SNAPSHOT_H

#include "model/figures.h"
#include "model/live.h"
#include "model/vitals.h"

/* Exited processes that keep their own figures: in text, and in JSON and reports. */
#define SNAPSHOT_EXITED_SHOWN 100
#define SNAPSHOT_EXITED_KEPT 4096

/* Each is empty if it is not known. The sizes are Kubernetes' limits. */
struct pod_names {
	char namespace[64], pod[254], container[64];
};

/* The longest pause or other stop that has gone on for a second, or had when its process exited. */
struct open_pause {
	u64 ns; /* so far; 0 if there is none */
	char name[NAME_SIZE];
};

/* One runtime in one process. Its strings are clean, and its own. */
struct process {
	u64 id; /* never 0, and never used again, as a PID or an address may be */
	u32 pid;
	u32 uid; /* real */
	char *comm;
	char *service;	   /* such as "billing" or "billing.jar"; or NULL */
	char *runtime;	   /* "hotspot" */
	char *description; /* "HotSpot 21" */
	char *cgroup;	   /* its path, or NULL */
	char *host;	   /* NULL unless several hosts are merged */
	struct pod_names kubernetes;
	bool service_is_given; /* by its environment, pod or unit, and not by what it runs */
	bool awaits_names;     /* its service and those of Kubernetes may yet change */
	bool tells_pauses, tells_cycles, tells_other_stops;
	bool live_is_absolute; /* its types have been counted from its start */
	struct vitals vitals;
	struct live_record live;
	struct open_pause open_pause;
	bool exited, was_oom_killed;
	bool was_launcher;	 /* it only passed by, like runc, and never collected */
	bool is_past;		 /* it exited before the current interval */
	u64 unobserved_ns;	 /* for which its runtime ran before it could be hooked */
	u64 past_unobserved_ns;	 /* what was known of that before the current interval */
	u64 seen_until_ns;	 /* since 1970, counted on from the snapshot's start */
	u64 beyond_ns[2];	 /* how far its pauses reach out of each end of a report */
	struct figures recent;	 /* of the current interval */
	struct figures total;	 /* of the intervals that have been closed */
	struct history *history; /* only from a recording, and NULL until it has an event */
	GHashTable *by_cycle;	 /* for snapshot_cycle(), or NULL */
};

struct snapshot {
	bool final;
	u64 start_ns;	   /* since 1970 */
	s64 clock_step_ns; /* what the wall clock has gained since, by being set or by a suspend */
	u64 elapsed_ns, recent_ns;
	u64 lost, recent_lost;
	u64 attach_failures;
	u64 missed_processes; /* that may have had a runtime, and exited before they were traced */
	u32 untraced;	      /* live processes with a runtime that cannot be traced */
	GPtrArray *processes;
	GQueue archive; /* of GBytes: exited processes that are not among those, oldest first */
	guint archived_recently; /* at its end, which exited in the current interval */
};

struct snapshot *snapshot_new(void);
void snapshot_free(struct snapshot *snapshot);

/* It belongs to the snapshot. */
struct process *snapshot_add_process(struct snapshot *snapshot, u32 pid, const char *comm,
				     const char *runtime, const char *description);

/* One that stands for several, and what adds their totals or their current intervals to it. */
struct process *snapshot_add_merged(struct snapshot *snapshot);
void snapshot_merge_process(struct process *merged, const struct process *process, bool of_totals);

/* The figures of a cycle that has not ended. Those of cycle 0 are the process's so far. */
struct figures *snapshot_cycle(struct process *process, u32 cycle);
void snapshot_forget_cycle(struct process *process, u32 cycle);

/* Frees those for which `is_unwanted` holds, and keeps the order of the rest. */
void snapshot_remove_processes(struct snapshot *snapshot,
			       bool (*is_unwanted)(const struct process *process, void *context),
			       void *context);

static inline const char *snapshot_service(const struct process *process)
{
	return process->service ? process->service : process->comm;
}

static inline const char *snapshot_ending(const struct process *process)
{
	return process->was_oom_killed ? "killed for memory" : "exited";
}

/* "java 4312", or "java 4312 on web-1". Returned by value, to be an argument of printf. */
struct title {
	char text[2 * TEXT_SIZE + sizeof(" 4294967295 on ")];
};
struct title snapshot_title(const struct process *process);

/* Moves them all to the end of `snapshot`. */
void snapshot_take_processes(struct snapshot *snapshot, struct snapshot *from);

/* For g_ptr_array_sort(): the processes with the most pause time in their totals come first. */
int snapshot_compare_pause_time(const void *left, const void *right);

/* An interval ends with the first of these, is rendered, and is dropped by the second. */
void snapshot_close_interval(struct snapshot *snapshot);
void snapshot_open_interval(struct snapshot *snapshot);

/*
 * Of the processes that have exited, leaves only the `keep` that did so last. With `keep` above 0,
 * the others' figures go to an entry for their runtime with the PID 0, and that can be done in the
 * middle of an interval. The first also moves all but SNAPSHOT_EXITED_SHOWN to the archive.
 */
void snapshot_forget_exited(struct snapshot *snapshot, guint keep);
void snapshot_sum_exited(struct snapshot *snapshot, guint keep);

/* Those of a closed interval, or all if it is final, the archive's included. Each lasts one call.
 */
void snapshot_each_process(const struct snapshot *snapshot,
			   void (*call)(void *context, const struct process *process),
			   void *context);

#endif
