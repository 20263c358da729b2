#include "scope/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/say.h"
#include "scope/space.h"

static bool scope_check_pid(u32 pid)
{
	g_autoptr(GArray) mappings = NULL;
	u32 group;

	if (!procfs_is_running(pid) || !procfs_read_number(pid, "Tgid", &group))
		return say_error("no such process: %u; `gcbpf list` shows those that can be traced",
				 pid);
	if (group != pid)
		return say_error("%u is a thread; trace its process with -p %u", pid, group);
	mappings = space_code_mappings(pid);
	if (!mappings && errno == ETIMEDOUT)
		return say_error("cannot read process %u: " SPACE_LOCKED, pid);
	if (!mappings)
		return say_error("no permission to read process %u; run it as root, with sudo",
				 pid);
	if (!mappings->len)
		return say_error(
			"process %u shows no code: it is a kernel thread, or its main thread "
			"has exited; for the latter use --exe",
			pid);
	return true;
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
		scope->exe = open(scope->path, O_PATH | O_CLOEXEC);
		if (scope->exe < 0 || !procfs_file_key(scope->exe, &scope->exe_key))
			return say_error(
				"--exe %s: %s; give the path of an executable or a library",
				scope->path, errno == EINVAL ? "not a file" : g_strerror(errno));
		return true;
	case SCOPE_CGROUP:
		scope->cgroup = cgroup_new(scope->path);
		return scope->cgroup;
	default:
		return true;
	}
}

void scope_close(struct scope *scope)
{
	if (scope->exe > 0)
		close(scope->exe);
	g_clear_pointer(&scope->cgroup, cgroup_free);
	g_clear_pointer(&scope->pids, g_array_unref);
}

static bool scope_maps_exe(const struct scope *scope, u32 pid)
{
	g_autoptr(GArray) mappings = space_code_mappings(pid);
	bool found = false;

	for (guint i = 0; mappings && i < mappings->len && !found; i++) {
		const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
		int fd = mapping->inode == scope->exe_key.inode ? space_open_mapping(pid, mapping)
								: -1;
		struct file_key key;

		if (fd < 0)
			continue;
		found = procfs_file_key(fd, &key) && key.device == scope->exe_key.device &&
			key.inode == scope->exe_key.inode;
		close(fd);
	}
	return found;
}

bool scope_contains(const struct scope *scope, u32 pid)
{
	if (scope->kind == SCOPE_EXE)
		return scope_maps_exe(scope, pid);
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
