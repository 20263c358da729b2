/*
 * Plans a file in a child process. The file may be hostile, shrink while it is read, or lie on a
 * file system that never answers. Then the child dies or is killed, and gcbpf goes on.
 */
#ifndef RESOLVE_INSPECT_H
#define RESOLVE_INSPECT_H

#include <event2/event.h>

#include "resolve/plan.h"

#define INSPECT_SECONDS 20

/* Gets the plan to keep, or NULL and the reason. */
typedef void inspect_done(void *context, struct plan *plan, const char *problem);

struct inspector *inspect_new(struct event_base *loop, unsigned int classes);
void inspect_free(struct inspector *inspector);

/*
 * Queues a file, given by an O_PATH descriptor that stays open until `done` has been called. `pid`
 * is a process that maps it, or 0.
 */
void inspect_file(struct inspector *inspector, int fd, int pid, inspect_done *done, void *context);

#endif
