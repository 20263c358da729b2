/* What a rule may look at, and the questions that several rules ask of it. */
#ifndef FINDINGS_EVIDENCE_H
#define FINDINGS_EVIDENCE_H

#include "findings/findings.h"

#define MEGABYTE (1ULL << 20)
/* A cause that can simply be removed is worth this share of time. Tuning needs `is_costly`. */
#define WORTH_REMOVING 0.02

struct adviser;

struct evidence {
	const struct process *process;
	const struct figures *figures;
	const struct vitals *vitals;
	const struct adviser *adviser; /* never NULL */
	struct cost cost;
	double severity; /* all that GC costs, as a share of time */
	bool is_costly;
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

/* The costliest trigger of a kind's causes, or NULL. */
const struct origin *evidence_trigger(const struct evidence *evidence, enum finding_kind kind);

/* A setting's value, or `otherwise` if it is not known. */
s64 evidence_setting(const struct evidence *evidence, const char *name, s64 otherwise);

/*
 * A size to advise for something that has `now` bytes: `wanted`, or as near to it as there is room
 * for, in round megabytes. 0 if that is too little more than `now` to help.
 */
u64 evidence_fit(const struct evidence *evidence, u64 now, u64 wanted);

#endif
