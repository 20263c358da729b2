/* Which processes the user asked for. */
#ifndef SCOPE_SCOPE_H
#define SCOPE_SCOPE_H

#include "scope/cgroup.h"
#include "scope/procfs.h"

enum scope_kind {
	SCOPE_NONE,
	SCOPE_PIDS, /* and their descendants */
	SCOPE_COMMAND,
	SCOPE_EXE,
	SCOPE_CGROUP,
	SCOPE_ALL,
};

struct scope {
	enum scope_kind kind;
	GArray *pids; /* of u32 */
	char **command;
	const char *path;      /* of --exe or --cgroup */
	struct cgroup *cgroup; /* from scope_open() */
};

/* Checks that what it names exists, and says why not. */
bool scope_open(struct scope *scope);
void scope_close(struct scope *scope);

/* Whether processes join it by what they are, and not by descent. */
static inline bool scope_is_wide(const struct scope *scope)
{
	return scope->kind >= SCOPE_EXE;
}

/* For a wide scope. Whether a process maps the file of --exe is not yet looked at. */
bool scope_contains(const struct scope *scope, u32 pid);

/* Those in it now, as a GArray of u32. */
GArray *scope_list(const struct scope *scope);

#endif
