/*
 * Plans a file, or names its addresses, in a child process. The file may be hostile, shrink while
 * it is read, or lie on a file system that never answers. Then the child dies or is killed, and
 * gcbpf goes on.
 */
#ifndef RESOLVE_INSPECT_H
#define RESOLVE_INSPECT_H

#include "base/workers.h"
#include "resolve/plan.h"

struct inspect_request {
	int fd, debug_folder; /* O_PATH, and open until `done`; the second may be -1 */
	u32 owner;
	unsigned int classes;
	/* Gets the plan to keep, or NULL and the reason. */
	void (*done)(void *context, struct plan *plan, const char *problem);
	void *context;

	/* Or else, with up to SYMBOLS_BATCH offsets: gets an answer for symbols_read(), or NULL. */
	void (*named)(void *context, GBytes *answer);
	const u64 *offsets;
	u32 offset_count;
};

struct workers *inspect_new_workers(struct event_base *loop);
void inspect_free_workers(struct workers *workers);
void inspect_file(struct workers *workers, struct event_base *loop,
		  const struct inspect_request *request);

#endif
