/*
 * A read lease on a hooked file. The kernel puts probes at their offsets in whatever an inode
 * holds, so they must be gone before it is written. A lease has a writer's open() wait for that.
 */
#ifndef TRACE_LEASE_H
#define TRACE_LEASE_H

#include <event2/event.h>

#include "types.h"

struct lease;

/*
 * `fd` may be O_PATH. `wanted` is called once, when a writer comes. NULL and errno if it fails:
 * EAGAIN if the file is open for writing, and EREMOTE if it can change without the kernel knowing.
 */
struct lease *lease_take(struct event_base *loop, int fd, void (*wanted)(void *context),
			 void *context);

/* Lets the writer go on. */
void lease_free(struct lease *lease);

/* It is then on one view of the file, and misses a writer that goes to the layer beneath. */
bool lease_is_on_overlay(const struct lease *lease);

#endif
