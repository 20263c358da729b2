/* Reading, on a worker, which files a process maps as code. */
#ifndef TARGETS_SCAN_H
#define TARGETS_SCAN_H

#include "files/files.h"

struct scan {
	struct job job;
	u32 pid;
	u64 needed_inode;      /* unless it maps this, nothing is opened; or 0 */
	struct mapping *known; /* which need not be opened; from g_malloc() */
	u32 known_count;

	int error;
	u32 thread; /* by which it was read */
	u64 born_ns;
	struct mapping *mappings;
	int *fds; /* for each mapping, or -1; set those that are taken over to -1 */
	u32 count;
	struct mapper mapper;
};

/* Give the job's `done`, `overdue`, `owner` and `context`, and the fields up to `error`. */
struct job *scan_start(struct workers *workers, struct scan scan);

static inline bool scan_same_mapping(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && a->start == b->start;
}

/* The limits of the pool that reads targets. */
#define SCAN_LIMITS ((struct workers_limits){4, 32, 128, 2 * NS_PER_SECOND})
#define SCAN_LOCKED "its address space is locked; it may be waiting for a file system"

#endif
