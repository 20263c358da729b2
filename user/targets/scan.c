#include "targets/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/task.h"

#define MOST_THREADS_TRIED 4 /* each may exit while it is read */

static int scan_open_debug_folder(u32 pid)
{
	struct stat its, ours;
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%u/root" IMAGE_DEBUG_FOLDER, pid);
	fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd >= 0 && !fstat(fd, &its) && !stat(IMAGE_DEBUG_FOLDER, &ours) &&
	    its.st_dev == ours.st_dev && its.st_ino == ours.st_ino)
		close(fd_steal(&fd));
	return fd;
}

static bool scan_is_known(const struct scan *scan, const struct mapping *mapping)
{
	for (u32 i = 0; i < scan->known_count; i++)
		if (scan_same_mapping(&scan->known[i], mapping))
			return true;
	return false;
}

static void scan_drop_mappings(struct scan *scan)
{
	while (scan->count)
		if (scan->fds[--scan->count] >= 0)
			close(scan->fds[scan->count]);
}

static void scan_read(struct scan *scan)
{
	bool is_needed = !scan->needed_inode;
	struct procfs_status status;

	if (!procfs_read_mappings(scan->thread, &scan->mappings, &scan->count))
		scan->error = errno;
	scan->fds = g_new(int, scan->count);
	for (u32 i = 0; i < scan->count; i++) {
		scan->fds[i] = -1;
		is_needed |= scan->mappings[i].inode == scan->needed_inode;
	}
	if (!is_needed)
		return;
	for (u32 i = 0; i < scan->count; i++) {
		if (scan_is_known(scan, &scan->mappings[i]))
			continue;
		scan->fds[i] = procfs_open_mapping(scan->thread, &scan->mappings[i]);
		if (scan->fds[i] < 0 && errno != ENOENT && errno != ESRCH)
			scan->error = errno;
	}
	scan->mapper.debug_folder = scan_open_debug_folder(scan->thread);
	/* Its exit may have been told of already, and it would then be taken on a second time. */
	if (!procfs_read_status(scan->thread, &status) || status.is_exiting ||
	    (scan->thread != scan->pid && !procfs_read_status(scan->pid, &status)))
		scan_drop_mappings(scan);
	else
		scan->born_ns = clock_now_ns() - MIN(status.age_ns, clock_now_ns());
}

static void scan_forget(struct scan *scan)
{
	scan_drop_mappings(scan);
	if (scan->mapper.debug_folder >= 0)
		close(fd_steal(&scan->mapper.debug_folder));
	g_clear_pointer(&scan->fds, g_free);
	g_clear_pointer(&scan->mappings, g_free);
}

static void scan_run(struct job *job)
{
	struct scan *scan = (struct scan *)job;
	u32 thread = scan->pid;

	for (int i = 0; i < MOST_THREADS_TRIED && thread && thread != scan->thread; i++) {
		scan_forget(scan);
		scan->thread = thread;
		scan->error = 0;
		scan_read(scan);
		if (!scan->count)
			thread = task_find_live(scan->pid);
	}
}

static void scan_clear(struct job *job)
{
	struct scan *scan = (struct scan *)job;

	scan_forget(scan);
	g_free(scan->known);
}

struct job *scan_start(struct workers *workers, struct scan scan)
{
	scan.job.run = scan_run;
	scan.job.clear = scan_clear;
	scan.mapper = (struct mapper){scan.job.owner, -1};
	return workers_submit(workers, g_memdup2(&scan, sizeof(scan)));
}
