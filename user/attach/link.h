/* The probes of one file, attached for one process or for all. These calls block; see keeper.h. */
#ifndef ATTACH_LINK_H
#define ATTACH_LINK_H

#include "attach/kernel.h"

struct probe {
	u64 offset, semaphore_offset, cookie;
};

/* Without uprobe_multi there is one for each probe. */
struct link {
	struct bpf_link *single;
	int fd; /* if that is NULL */
	struct link *next;
};

/* `pid` 0 means every process. Returns 0 or an errno, and leaves in `links` what is to be freed. */
int link_attach(const struct kernel *kernel, const char *path, u32 pid, const struct probe *probes,
		u32 count, struct link **links);

/*
 * For a process whose main thread has exited. uprobe_multi then still fires, but neither places nor
 * holds breakpoints: beside such a link, this only does that. Without uprobe_multi it is the link.
 */
int link_attach_thread(const struct kernel *kernel, const char *path, u32 thread,
		       const struct probe *probes, u32 count, struct link **links);
const char *link_describe_error(int error);

/* Frees one, which takes tens of milliseconds, and returns the next. */
struct link *link_free(struct link *link);

#endif
