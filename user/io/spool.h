/*
 * Writes to a pipe, socket or terminal from a thread, so that a reader who stalls holds up nothing
 * else. The descriptor cannot be made non-blocking instead, since a command may share it.
 */
#ifndef IO_SPOOL_H
#define IO_SPOOL_H

#include <glib.h>

#include "types.h"

/* Past this backlog, callers leave out what can be spared; past the second, all. */
#define SPOOL_FULL_BYTES (16 << 20)
#define SPOOL_MOST_BYTES (32 << 20)

/*
 * NULL for a regular file, which has no reader to wait for. Descriptors of one file share a spool,
 * which keeps their order. It lasts as long as the process.
 */
struct spool *spool_for(int fd);

/* Returns the errno of a write that has failed so far, or 0. */
int spool_add(struct spool *spool, const char *data, size_t bytes);

/* The same without a spool, however long it takes. */
int spool_write_now(int fd, const char *data, size_t bytes);

size_t spool_backlog(struct spool *spool);

/* Whether all was written within that time. */
bool spool_wait(struct spool *spool, u64 ns);

/*
 * Waits until all is written. Returns an errno or 0. Once gcbpf has been asked to end, it gives up
 * with EINTR on a reader who has stalled, or at a second signal.
 */
int spool_finish(struct spool *spool);

#endif
