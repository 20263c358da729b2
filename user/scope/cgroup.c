#include "scope/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/say.h"
#include "scope/procfs.h"

struct cgroup {
	char **options; /* of a version 1 mount, which name its controllers; NULL for version 2 */
	char *path;	/* as /proc/PID/cgroup gives it, but "" for the root */
};

/* A line of mountinfo is "id parent device root mountpoint ... - type source options". */
static struct cgroup *cgroup_from_mount(const char *line, const char *folder)
{
	const char *separator = strstr(line, " - ");
	g_auto(GStrv) where = g_strsplit(line, " ", 6);
	g_auto(GStrv) what = g_strsplit(separator ? separator + 3 : "", " ", 3);
	g_autofree char *root = NULL;
	g_autofree char *mountpoint = NULL;
	struct cgroup *cgroup;

	if (g_strv_length(where) < 6 || g_strv_length(what) < 3 ||
	    !g_str_has_prefix(what[0], "cgroup"))
		return NULL;
	root = g_strcompress(where[3]);
	mountpoint = g_strcompress(where[4]);
	if (!g_str_has_prefix(folder, mountpoint))
		return NULL;
	cgroup = g_new0(struct cgroup, 1);
	cgroup->path = g_strconcat(root[1] ? root : "", folder + strlen(mountpoint), NULL);
	if (!strcmp(what[0], "cgroup"))
		cgroup->options = g_strsplit(what[2], ",", 0);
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
	return cgroup;
}

void cgroup_free(struct cgroup *cgroup)
{
	if (!cgroup)
		return;
	g_strfreev(cgroup->options);
	g_free(cgroup->path);
	g_free(cgroup);
}

/* Each is "number:controllers:path". */
static char **cgroup_memberships(u32 pid)
{
	g_autofree char *text = procfs_read(pid, "cgroup");

	return g_strsplit(text ? text : "", "\n", 0);
}

bool cgroup_contains(const struct cgroup *cgroup, u32 pid)
{
	g_auto(GStrv) lines = cgroup_memberships(pid);
	size_t length = strlen(cgroup->path);

	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, ":", 3);

		if (g_strv_length(fields) < 3)
			continue;
		fields[1][strcspn(fields[1], ",")] = '\0';
		if (cgroup->options
			    ? !g_strv_contains((const char *const *)cgroup->options, fields[1])
			    : *fields[1] != '\0')
			continue;
		return !strncmp(fields[2], cgroup->path, length) &&
		       (!fields[2][length] || fields[2][length] == '/');
	}
	return false;
}

char *cgroup_path_of(u32 pid)
{
	g_auto(GStrv) lines = cgroup_memberships(pid);
	const char *longest = NULL;

	for (char **line = lines; *line; line++) {
		const char *path = strchr(*line, '/');

		if (path && (!longest || strlen(path) > strlen(longest)))
			longest = path;
	}
	return g_strdup(longest);
}
