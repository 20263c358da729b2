#include "targets/exe.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "targets/target.h"

struct lookup {
	struct job job;
	char *path;
	int fd;
};

static void exe_open(struct job *job)
{
	struct lookup *lookup = (struct lookup *)job;

	lookup->fd = open(lookup->path, O_PATH | O_CLOEXEC);
}

static void exe_clear(struct job *job)
{
	struct lookup *lookup = (struct lookup *)job;

	if (lookup->fd >= 0)
		close(lookup->fd);
	g_free(lookup->path);
}

static void exe_consider_all(struct targets *targets, u64 since_ns)
{
	g_autoptr(GArray) pids = procfs_pids();

	for (guint i = 0; i < pids->len; i++) {
		const u32 pid = g_array_index(pids, u32, i);
		struct target *target = members_find(targets, pid);

		if (target && !target->exe_inode)
			continue;
		if (target)
			target->exe_inode = targets->exe->identity.inode;
		target_consider(targets, pid, since_ns);
	}
}

static void exe_on_opened(struct job *job)
{
	struct targets *targets = job->context;
	struct file *old = targets->exe, *file = NULL;
	int *fd = &((struct lookup *)job)->fd;

	targets->exe_lookup = NULL;
	/* If the path leads nowhere for now, the last file stays, with whatever it comes to hold.
	 */
	if (*fd < 0 && old)
		*fd = fcntl(old->fd, F_DUPFD_CLOEXEC, 0);
	if (*fd >= 0)
		file = files_get(targets->files, fd_steal(fd), &(struct mapper){0, -1, true});
	if (file) {
		targets->exe = file;
		if (!old || old->identity.inode != file->identity.inode ||
		    old->identity.device != file->identity.device)
			exe_consider_all(targets, targets->exe_checked_ns);
		g_clear_pointer(&old, file_put);
	}
	targets->exe_checked_ns = job->started_ns;
	/* Some targets wait for this. */
	event_active(targets->files->changed, EV_TIMEOUT, 0);
}

void exe_check(struct targets *targets)
{
	const struct lookup lookup = {
		{exe_open, NULL, exe_on_opened, NULL, exe_clear, WORKERS_OWN_WORK, targets},
		.fd = -1};
	struct lookup *copy;

	if (targets->exe_lookup || targets->is_stopped)
		return;
	copy = g_memdup2(&lookup, sizeof(lookup));
	copy->path = g_strdup(targets->config.scope->path);
	targets->exe_lookup = workers_submit(targets->config.workers, &copy->job);
}

static bool exe_has_name(const char *path, const char *other)
{
	const char *name = strrchr(path, '/'), *its = strrchr(other, '/');

	return !strcmp(name ? name + 1 : path, its ? its + 1 : other);
}

void exe_note_mapping(struct targets *targets, u32 pid, u64 inode, const char *path, u64 time_ns)
{
	const struct file *exe = targets->exe;
	const bool is_known = exe && inode == exe->identity.inode;
	const struct handle *link = is_known ? file_shared_link(exe) : NULL;
	struct target *target;

	/* A file of another name, which a link has come to lead to, is found at the next drain. */
	if (!exe || (!is_known && !exe_has_name(path, exe->path)))
		return;
	if (!is_known)
		exe_check(targets);
	target = target_consider(targets, pid, time_ns);
	if (!target)
		return;
	target->exe_inode = inode;
	target->may_be_missed = is_known && exe->program && !keeper_is(link, HANDLE_OPEN);
}
