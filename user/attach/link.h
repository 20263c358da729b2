/* The probes of one file, attached for one process or for all; or a watch on page faults. */
#ifndef ATTACH_LINK_H
#define ATTACH_LINK_H

#include "attach/kernel.h"
#include "attach/program.h"

struct link;

/* `fd` may be O_PATH, and `pid` 0 means every process. NULL and errno if it fails. */
struct link *link_new(const struct kernel *kernel, const struct program *program, int fd, int pid);
const char *link_describe_error(int error);

/* Reports the first page fault of each process that `pid` or its descendants fork from now on. */
struct link *link_new_faults(const struct kernel *kernel, int pid);

/* The kernel takes tens of milliseconds to remove a probe, so this happens on other threads. */
void link_free(struct link *link);
void link_wait_until_freed(void);

#endif
