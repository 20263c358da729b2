/* What a rule may look at, and the questions that several rules ask of it. */
#ifndef FINDINGS_EVIDENCE_H
#define FINDINGS_EVIDENCE_H

#include "findings/findings.h"

#define MEGABYTE (1ULL << 20)
/* A cause that can simply be removed is worth this share of time. Tuning needs `is_costly`. */
#define WORTH_REMOVING 0.01
#define MOSTLY 0.5

struct adviser;

/* The waits for a safepoint that were longer than a busy host makes them. */
struct lateness {
	u64 stops, count, sum_ns, max_ns;
};

struct evidence {
	const struct process *process;
	const struct figures *figures;
	const struct vitals *vitals;
	const struct adviser *adviser; /* never NULL */
	struct cost cost;
	/* What the collector's own work costs, as a share of time: not blocks or late threads. */
	double severity;
	bool is_costly;	      /* that work is */
	bool is_costly_alone; /* and would be on an idle host */
	bool is_felt;	      /* GC is costly, for whatever reason */
	struct lateness lateness;
	double seconds; /* observed; summed over the processes, so a rate is that of one of them */
	struct live_heap live;
	u32 major, minor; /* of the runtime's version; 0 if unknown */
	u64 room;	  /* the bytes that the process can safely grow by; 0 if unknown */
};

/* Some of the cycles. */
struct cycles {
	u64 count, sum_ns;
	double part; /* of the time of all cycles */
};

struct evidence evidence_of(const struct process *process, const struct figures *figures);

/* Those whose "name (cause)" matches a pattern such as "full (*", and those of a kind's causes. */
struct cycles evidence_cycles(const struct evidence *evidence, const char *pattern);
struct cycles evidence_cycles_of(const struct evidence *evidence, enum finding_kind kind);

/* The time in spans whose name matches, at any depth. Their descendants are not counted again. */
u64 evidence_span_ns(const struct evidence *evidence, const char *pattern);

/* The same, as a part of the time in all spans. */
double evidence_span_part(const struct evidence *evidence, const char *pattern);

/* One of the runtime's counts. The first gives 0 if it has none of that name. */
u64 evidence_count(const struct evidence *evidence, const char *name);
bool evidence_has_count(const struct evidence *evidence, const char *name);

/* Bytes a second from the live heap's first point to its last, with no test of a trend; or NAN. */
double evidence_live_slope(const struct evidence *evidence);

/* The costliest trigger of a kind's causes, or NULL. */
const struct origin *evidence_trigger(const struct evidence *evidence, enum finding_kind kind);

/* The thread that was late for longest, or NULL. */
const struct origin *evidence_late(const struct evidence *evidence);

/* The telling part of an origin's stack, or else its thread. To be freed. */
char *evidence_place(const struct origin *origin);

/* A setting's value, or `otherwise` if it is not known. */
s64 evidence_setting(const struct evidence *evidence, const char *name, s64 otherwise);

/* How many times rarer collections should be, to cost little: 4 or more. */
double evidence_factor(const struct evidence *evidence);

/*
 * A size to advise for something that has `now` bytes: `wanted`, or as near to it as there is room
 * for, in round megabytes. 0 if that is too little more than `now` to help.
 */
u64 evidence_fit(const struct evidence *evidence, u64 now, u64 wanted);

#endif
