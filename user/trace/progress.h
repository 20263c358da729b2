/* What the tracer tells the user on stderr as targets come and go. */
#ifndef TRACE_PROGRESS_H
#define TRACE_PROGRESS_H

#include "targets/targets.h"

struct progress {
	const struct scope *scope;
	bool wait;  /* for a runtime, even in a process that cannot load one */
	bool quiet; /* say only the first line and problems */
	bool has_begun;
	bool found_runtime, exe_has_runtime;
	bool said_problem;
	GHashTable *problems; /* that have been said */
	GString *missed;      /* the names of the first few such processes */
	u64 missed_ns;
};

enum progress_outlook {
	PROGRESS_READY,
	PROGRESS_TOO_EARLY, /* a process has only just started, and may be about to map its runtime
			     */
	PROGRESS_HOPELESS,
};

void progress_release(struct progress *progress);

/* Once the first targets are traced. Says why if there is nothing to trace. */
enum progress_outlook progress_check(struct progress *progress, const struct targets *targets);

/* Says "Tracing ...". */
void progress_begin(struct progress *progress, const struct targets *targets,
		    const struct snapshot *snapshot);

void progress_found(struct progress *progress, const struct process *process, u64 unobserved_ns);
void progress_news(struct progress *progress, const struct target *target);
void progress_missed(struct progress *progress, const struct target *target);

/* False, having said why, if no runtime was ever found where one was expected. */
bool progress_end(const struct progress *progress, const struct snapshot *snapshot);

#endif
