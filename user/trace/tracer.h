/* Traces a scope, and hands its client a snapshot at each interval and any events it asks for. */
#ifndef TRACE_TRACER_H
#define TRACE_TRACER_H

#include <event2/event.h>

#include "model/event.h"
#include "scope/scope.h"

struct tracer;

struct tracer_config {
	struct scope scope;
	unsigned int classes; /* enum event_class */
	bool chose_classes;   /* they are from --events, and not the default */
	bool explain;
	bool omits_stacks; /* from explanations; naming them takes 5 MB */
	bool wait;	   /* for a runtime, even in a process that cannot load one */
	bool quiet;	   /* say nothing of each new process */
	int kept_signal;   /* the client's own, which a command is not passed; or 0 */
	u32 streams;	   /* enum stream */
	u64 min_pause_ns;
	u64 interval_ns;
	u64 duration_ns;   /* or 0 */
	guint keep_exited; /* as for snapshot_forget_exited() */
};

/* Each call may be NULL. */
struct tracer_client {
	void *context;
	/* The probes are in place. False ends tracing as a failure. */
	bool (*started)(void *context, struct tracer *tracer);
	event_handler *event;
	void (*events_done)(void *context); /* after each batch, at least ten times a second */
	/*
	 * An interval has ended: each process's `recent` holds it, and `total` includes it. The
	 * last call has `final` set, and is the last use that the client may make of the event
	 * loop.
	 */
	void (*tick)(void *context, const struct snapshot *snapshot);
};

/* Runs until a signal, the duration or the last target ends it. Returns the exit status. */
int tracer_run(struct tracer_config *config, const struct tracer_client *client);

struct event_base *tracer_loop(const struct tracer *tracer);

/* Ends the interval. `tick` comes a little later, and then `ticked` unless that is NULL. */
void tracer_tick(struct tracer *tracer, void (*ticked)(void *context), void *context);

/* Ends tracing. The next tick is the final one. */
void tracer_stop(struct tracer *tracer, bool failed);

/* Those that the user chose, and those that follow from the rest of the configuration. */
unsigned int tracer_choose_classes(const struct tracer_config *config);

#endif
