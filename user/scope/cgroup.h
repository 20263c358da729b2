/* A cgroup of either version, and whether a process is in or beneath it. */
#ifndef SCOPE_CGROUP_H
#define SCOPE_CGROUP_H

#include <glib.h>

#include "types.h"

struct cgroup;

/* Says why if the folder is not a cgroup. */
struct cgroup *cgroup_new(const char *folder);
void cgroup_free(struct cgroup *cgroup);
bool cgroup_contains(const struct cgroup *cgroup, u32 pid);

/*
 * A container that shares the host's processes still has a cgroup namespace of its own, in which
 * their paths lack the top. This joins that of PID 1, if it may. Before there are threads.
 */
void cgroup_join_host(void);

/* The folders of its cgroup and that one's ancestors, innermost first. For a worker. */
GPtrArray *cgroup_lineage(u32 pid, const char *controller, bool *is_v2);

/* Of its hierarchies' paths, the longest that names a unit or a container, if any does. Or NULL. */
char *cgroup_path_of(u32 pid);

#endif
