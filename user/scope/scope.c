#include "scope/scope.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/say.h"

static bool scope_check_pid(u32 pid)
{
	u32 group;

	if (!procfs_read_number(pid, "Tgid", &group) || !procfs_is_running(group))
		return say_error("no such process: %u; `gcbpf list` shows those that can be traced",
				 pid);
	if (group != pid)
		return say_error("%u is a thread; trace its process with -p %u", pid, group);
	return true;
}

static bool scope_check_exe(const char *path)
{
	struct stat status;
	bool exists = !stat(path, &status);

	return (exists && S_ISREG(status.st_mode)) ||
	       say_error("--exe %s: %s; give the path of an executable or a library", path,
			 exists ? "not a file" : g_strerror(errno));
}

bool scope_open(struct scope *scope)
{
	switch (scope->kind) {
	case SCOPE_PIDS:
		for (guint i = 0; i < scope->pids->len; i++)
			if (!scope_check_pid(g_array_index(scope->pids, u32, i)))
				return false;
		return true;
	case SCOPE_EXE:
		return scope_check_exe(scope->path);
	case SCOPE_CGROUP:
		scope->cgroup = cgroup_new(scope->path);
		return scope->cgroup;
	case SCOPE_ALL:
		cgroup_join_host();
		return true;
	default:
		return true;
	}
}

void scope_close(struct scope *scope)
{
	g_clear_pointer(&scope->cgroup, cgroup_free);
	g_clear_pointer(&scope->pids, g_array_unref);
}

bool scope_contains(const struct scope *scope, u32 pid)
{
	return scope->kind != SCOPE_CGROUP || cgroup_contains(scope->cgroup, pid);
}

GArray *scope_list(const struct scope *scope)
{
	GArray *pids;
	guint kept = 0;

	if (scope->kind == SCOPE_PIDS)
		return g_array_ref(scope->pids);
	pids = procfs_pids();
	for (guint i = 0; i < pids->len; i++)
		if (scope_contains(scope, g_array_index(pids, u32, i)))
			g_array_index(pids, u32, kept++) = g_array_index(pids, u32, i);
	return g_array_set_size(pids, kept);
}
