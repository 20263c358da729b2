#include "scope/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/say.h"
#include "scope/procfs.h"
#include "scope/workload.h"

static const char *cgroup_mount_root = ""; /* under which /sys/fs/cgroup matches our namespace */

struct cgroup {
	char **options; /* of a version 1 mount, which name its controllers; NULL for version 2 */
	char *path;	/* as /proc/PID/cgroup gives it, but "" for the root; or see `base` */
	char *base;	/* the folder of our cgroup namespace's root, if `path` is a folder too */
};

/* Each line is "number:controllers:path". */
static char *cgroup_memberships(u32 pid)
{
	/* Most processes in the news are gone, and /proc is slow to say so. */
	return kill((pid_t)pid, 0) && errno == ESRCH ? NULL : procfs_read(pid, "cgroup");
}

static bool cgroup_has_controller(const struct cgroup *cgroup, char *list)
{
	for (const char *controller; (controller = strsep(&list, ","));)
		if (*controller &&
		    g_strv_contains((const char *const *)cgroup->options, controller))
			return true;
	return false;
}

/* Where a process is in this hierarchy, from the root of our cgroup namespace. Or NULL. */
static char *cgroup_read_path(const struct cgroup *cgroup, u32 pid)
{
	g_autofree char *text = cgroup_memberships(pid);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		char *controllers;

		strsep(&line, ":");
		controllers = strsep(&line, ":");
		if (line &&
		    (cgroup->options ? cgroup_has_controller(cgroup, controllers) : !*controllers))
			return g_strdup(line);
	}
	return NULL;
}

/* How many times a path starts with "/..". */
static size_t cgroup_count_ups(const char *path)
{
	size_t ups = 0;

	for (; g_str_has_prefix(path, "/..") && (!path[3] || path[3] == '/'); path += 3)
		ups++;
	return ups;
}

static bool cgroup_lists_us(const char *folder, const char *beneath)
{
	g_autofree char *path = g_build_filename(folder, beneath, "cgroup.procs", NULL);
	g_autofree char *own = g_strdup_printf("%d", getpid());
	g_autofree char *text = NULL;
	g_auto(GStrv) pids =
		g_strsplit(g_file_get_contents(path, &text, NULL, NULL) ? text : "", "\n", 0);

	return g_strv_contains((const char *const *)pids, own);
}

/* The kernel gives only the depth of a namespace's root. It is the one there that holds us. */
static char *cgroup_find_base(const char *top, size_t depth, const char *own_path)
{
	g_autoptr(GPtrArray) level = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_add(level, g_strdup(top));
	while (depth--) {
		g_autoptr(GPtrArray) above = level;

		level = g_ptr_array_new_with_free_func(g_free);
		array_for_each(char, folder, above) {
			g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);

			for (const char *name; entries && (name = g_dir_read_name(entries));)
				g_ptr_array_add(level, g_build_filename(folder, name, NULL));
		}
	}
	array_for_each(char, folder, level)
		if (cgroup_lists_us(folder, own_path))
			return g_strdup(folder);
	return NULL;
}

/* A line of mountinfo is "id parent device root mountpoint ... - type source options". */
static struct cgroup *cgroup_from_mount(const char *line, const char *folder)
{
	const char *separator = strstr(line, " - ");
	g_auto(GStrv) where = g_strsplit(line, " ", 6);
	g_auto(GStrv) what = g_strsplit(separator ? separator + 3 : "", " ", 3);
	g_autofree char *root = NULL;
	g_autofree char *mountpoint = NULL;
	g_autofree char *own_path = NULL;
	struct cgroup *cgroup;
	size_t ups;

	if (g_strv_length(where) < 6 || g_strv_length(what) < 3 ||
	    !g_str_has_prefix(what[0], "cgroup"))
		return NULL;
	root = g_strcompress(where[3]);
	mountpoint = g_strcompress(where[4]);
	if (!g_str_has_prefix(folder, mountpoint))
		return NULL;
	cgroup = g_new0(struct cgroup, 1);
	if (!strcmp(what[0], "cgroup"))
		cgroup->options = g_strsplit(what[2], ",", 0);
	ups = cgroup_count_ups(root);
	if (!ups || root[3 * ups]) {
		cgroup->path = g_strconcat(root[1] ? root : "", folder + strlen(mountpoint), NULL);
		return cgroup;
	}
	/* The mount starts above our namespace's root. */
	own_path = cgroup_read_path(cgroup, getpid());
	if (own_path && !cgroup_count_ups(own_path))
		cgroup->base = cgroup_find_base(mountpoint, ups, own_path);
	cgroup->path = cgroup->base ? g_strdup(folder) : NULL;
	return cgroup;
}

struct cgroup *cgroup_new(const char *folder)
{
	g_autofree char *mounts = procfs_read(getpid(), "mountinfo");
	g_auto(GStrv) lines = g_strsplit(mounts ? mounts : "", "\n", 0);
	g_autofree char *real = realpath(folder, NULL);
	struct cgroup *cgroup = NULL;
	struct statx status;

	if (!real || statx(AT_FDCWD, real, 0, STATX_MNT_ID | STATX_TYPE, &status)) {
		say_error("--cgroup %s: %s; give a folder under /sys/fs/cgroup", folder,
			  g_strerror(errno));
		return NULL;
	}
	for (char **line = lines; *line && !cgroup && S_ISDIR(status.stx_mode); line++)
		if (strtoull(*line, NULL, 10) == status.stx_mnt_id)
			cgroup = cgroup_from_mount(*line, real);
	if (!cgroup)
		say_error("%s is not a cgroup; give a folder under /sys/fs/cgroup", folder);
	if (cgroup && !cgroup->path) {
		say_error(
			"--cgroup %s: it is mounted from outside gcbpf's cgroup namespace, whose "
			"root cannot be found; run gcbpf in the host's, as `nsenter -C -t 1` does",
			folder);
		g_clear_pointer(&cgroup, cgroup_free);
	}
	return cgroup;
}

void cgroup_free(struct cgroup *cgroup)
{
	if (!cgroup)
		return;
	g_strfreev(cgroup->options);
	g_free(cgroup->path);
	g_free(cgroup->base);
	g_free(cgroup);
}

bool cgroup_contains(const struct cgroup *cgroup, u32 pid)
{
	g_autofree char *relative = cgroup_read_path(cgroup, pid);
	g_autofree char *folder = relative && cgroup->base
					  ? g_canonicalize_filename(relative + 1, cgroup->base)
					  : NULL;
	const char *path = folder ? folder : relative;
	size_t length = strlen(cgroup->path);

	/* The root of a namespace is "", and what is outside it starts with "/..". */
	return path && !strncmp(path, cgroup->path, length) &&
	       (!path[length] || (path[length] == '/' && !cgroup_count_ups(path + length)));
}

void cgroup_join_host(void)
{
	int fd = open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);
	struct stat its, ours;

	if (fd < 0)
		return;
	if (!fstat(fd, &its) && !stat("/proc/self/ns/cgroup", &ours) && its.st_ino != ours.st_ino &&
	    !setns(fd, CLONE_NEWCGROUP))
		cgroup_mount_root = "/proc/1/root";
	close(fd);
}

GPtrArray *cgroup_lineage(u32 pid, const char *controller, bool *is_v2)
{
	g_autofree char *old =
		cgroup_read_path(&(struct cgroup){(char *[]){(char *)controller, NULL}}, pid);
	g_autofree char *path = old ? g_strdup(old) : cgroup_read_path(&(struct cgroup){0}, pid);
	GPtrArray *folders = g_ptr_array_new_with_free_func(g_free);

	*is_v2 = !old;
	if (!path || !*path || cgroup_count_ups(path))
		return folders;
	for (char *end = path + (path[1] ? strlen(path) : 0); end; end = strrchr(path, '/')) {
		*end = '\0';
		g_ptr_array_add(folders,
				g_strconcat(cgroup_mount_root, "/sys/fs/cgroup", old ? "/" : "",
					    old ? controller : "", path, NULL));
	}
	return folders;
}

static bool cgroup_says_more(const char *path, const char *other)
{
	const bool names = workload_is_named(path);

	return names != workload_is_named(other) ? names : strlen(path) > strlen(other);
}

char *cgroup_path_of(u32 pid)
{
	g_autofree char *text = cgroup_memberships(pid);
	const char *best = NULL;
	struct procfs_status status;

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *path = strchr(line, '/');

		if (path && (!best || (path[1] && cgroup_says_more(path, best))))
			best = path;
	}
	/* Version 1 shows a process that is exiting as if it were in the root. */
	if (best && !best[1] && (!procfs_read_status(pid, &status) || status.is_exiting))
		return NULL;
	return g_strdup(best);
}
