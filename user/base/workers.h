/*
 * A bounded pool for work that may block, so that the event loop never does.
 *
 * A target can make a read wait for ever: of its memory, or of a file on its own file system. So a
 * few jobs run at once, a slow one makes room for the next, and each user may hold only so many.
 */
#ifndef BASE_WORKERS_H
#define BASE_WORKERS_H

#include <event2/event.h>
#include <glib.h>

#include "types.h"

/* The owner of work that no target can hold up. It starts at once. */
#define WORKERS_OWN_WORK UINT32_MAX

struct workers;

/* The first member of a job's own struct. */
struct job {
	/* One of these. `run` is on a thread; it may use g_malloc() but no GLib container. */
	void (*run)(struct job *job);
	void (*start)(struct job *job); /* on the loop; it ends with workers_finish() */
	/* On the loop, unless it was cancelled. `overdue` may be NULL, and `done` still follows. */
	void (*done)(struct job *job);
	void (*overdue)(struct job *job);
	void (*clear)(struct job *job); /* or NULL; the pool then frees the job */
	u32 owner;			/* a user ID */
	void *context;

	/* The pool's. */
	struct workers *workers;
	GList link;
	struct job *next;
	struct lane *lane; /* of a routine job */
	u64 started_ns;
	bool is_slow, is_overdue;
};

struct workers_limits {
	u32 prompt; /* running at once, apart from the slow ones */
	u32 per_owner, in_all;
	u64 overdue_ns;
};

struct workers *workers_new(struct event_base *loop, struct workers_limits limits);

/* Does not wait for a job that is running. */
void workers_free(struct workers *workers);

/* Takes over a job from g_malloc(), and returns it. */
struct job *workers_submit(struct workers *workers, struct job *job);

/*
 * For a brief job that comes for every process at once, and has `run` but no `overdue`. Waking a
 * thread costs more than such a job, so one thread runs an owner's in a row.
 */
struct job *workers_submit_routine(struct workers *workers, struct job *job);

void workers_finish(struct job *job);
void workers_cancel(struct job *job);

#endif
