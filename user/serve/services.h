/*
 * Processes summed by the service that they belong to, so that counters outlive workers.
 *
 * Anyone can start processes under ever new names. So a service has a fixed size, their number is
 * capped, and an owner gets another only while it holds less than a third of what is still free.
 * What does not fit is added to an overflow service for its runtime: no pause is dropped.
 */
#ifndef SERVE_SERVICES_H
#define SERVE_SERVICES_H

#include "model/cost.h"
#include "model/snapshot.h"
#include "serve/diagnosis.h"

#define SERVICE_LABELS 9
#define BREAKDOWN_NAMES 12
#define WAIT_MINUTES 5 /* the current one and those before it */

/* The distributions of a service: one for each span type, and then this one. */
#define TIMING_SAFEPOINT SPAN_TYPES
#define TIMINGS (SPAN_TYPES + 1)

/* Numbers by a name that the target chose. The last item is OTHER_NAME. */
struct breakdown {
	struct share {
		char *name; /* NULL while unused */
		u64 values[MEMORY_KINDS];
	} items[BREAKDOWN_NAMES];
};

enum {
	SHARE_COUNT,
	SHARE_NS,
};

/* How the live processes stand. Each is NAN while none of them tells it. */
enum level {
	LEVEL_HEAP_BEFORE,
	LEVEL_HEAP_AFTER,
	LEVEL_LIVE,
	LEVEL_LIVE_OBJECTS,
	LEVEL_GROWTH,
	LEVEL_HEAP_LIMIT,
	LEVEL_RSS, /* up to here they are sums */
	LEVEL_FULLEST,
	LEVEL_MEMORY_LIMIT,
	LEVELS,
};

struct service {
	char *labels[2 * SERVICE_LABELS + 1]; /* name, value, ..., NULL */
	char *key;
	char *owner; /* NULL for overflow */
	u64 seen_ns;
	bool is_retained; /* after its last process, unless all of them were launchers */
	u64 since_ns;	  /* when its sums began, since 1970 */
	bool tells_pauses, tells_cycles, tells_other_stops, tells_reclaimed, tells_gc_cpu;

	/* These only grow. */
	struct stats timings[TIMINGS];
	struct breakdown pause_kinds;
	u64 observed_ns, cycles, reclaimed_bytes, unmatched;
	u64 active_ns, gc_cpu_ns, process_cpu_ns, oom_kills;
	u64 explained_ns[ACTIVITIES], explained_pauses;
	struct gcbpf_tally events[GCBPF_EVENTS];

	/* These are of the processes that are alive. */
	u64 processes;
	double levels[LEVELS];
	struct breakdown allocators;

	/* PromQL cannot weigh a histogram by time, so the wait is worked out here. */
	struct minute {
		u64 number, active_ns;
		struct stats pauses;
	} minutes[WAIT_MINUTES];
	double wait_ns[WAITS];
	struct diagnosis diagnosis;
	GPtrArray *members; /* the processes of an interval, while it is being taken */
};

enum push_result {
	PUSH_ACCEPTED,
	PUSH_REFUSED,
	PUSH_FAILED,
	PUSH_RESULTS,
};

struct push_counts {
	u64 requests[PUSH_RESULTS];
	u64 dropped, rejected_points;
};

struct services {
	u32 limit;
	u64 retain_ns; /* after a service's last process */
	GPtrArray *list;
	u32 named;		   /* those that count toward the limit */
	u64 overflowed;		   /* processes, ever */
	u64 in_overflow, untraced; /* live processes */
	u64 pauses, pause_ns;
	u64 lost, attach_failures;
	bool is_pushed; /* by OTLP */
	struct push_counts pushes;

	GHashTable *by_key, *held_by_owner;
	GHashTable *by_process; /* by the id of each process of the last interval */
};

struct services *services_new(u32 limit, u64 retain_ns);
void services_free(struct services *services);

/* Adds the interval that has just closed. */
void services_take(struct services *services, const struct snapshot *snapshot);

#endif
