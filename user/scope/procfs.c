#include "scope/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define PF_FORKNOEXEC 0x40

/* Of /proc/PID/stat, counted from the one after the name. */
enum {
	FIELD_STATE,
	FIELD_PARENT,
	FIELD_FLAGS = 6,
	FIELD_THREADS = 17,
	FIELD_START = 19,
};

char *procfs_read(u32 pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
	char *text;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

bool procfs_read_status(u32 pid, struct procfs_status *status)
{
	g_autofree char *text = procfs_read(pid, "stat");
	const char *name_end = text ? strrchr(text, ')') : NULL, *name;
	g_auto(GStrv) fields = name_end && name_end[1] ? g_strsplit(name_end + 2, " ", 0) : NULL;
	u64 start_ns;

	if (!fields || g_strv_length(fields) <= FIELD_START)
		return false;
	name = text + strcspn(text, "(") + 1;
	snprintf(status->comm, sizeof(status->comm), "%.*s", (int)(name_end - name), name);
	status->state = *fields[FIELD_STATE];
	status->parent = strtoul(fields[FIELD_PARENT], NULL, 10);
	status->is_bare_fork = strtoul(fields[FIELD_FLAGS], NULL, 10) & PF_FORKNOEXEC;
	status->threads = strtoul(fields[FIELD_THREADS], NULL, 10);
	start_ns = strtoull(fields[FIELD_START], NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	status->age_ns = clock_read_ns(CLOCK_BOOTTIME) - start_ns;
	return true;
}

bool procfs_is_running(u32 pid)
{
	struct procfs_status status;

	return procfs_read_status(pid, &status) &&
	       (!strchr("ZX", status.state) || status.threads > 1);
}

bool procfs_read_number(u32 pid, const char *key, u32 *number)
{
	g_autofree char *text = procfs_read(pid, "status");
	g_autofree char *start = g_strdup_printf("\n%s:", key);
	const char *line = text ? strstr(text, start) : NULL;

	if (line)
		*number = strtoul(line + strlen(start), NULL, 10);
	return line;
}

bool procfs_file_key(int fd, struct file_key *key)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_BTIME,
		  &status))
		return false;
	*key = (struct file_key){
		(u64)status.stx_dev_major << 32 | status.stx_dev_minor,
		status.stx_ino,
		status.stx_size,
		status.stx_mtime.tv_sec * NS_PER_SECOND + status.stx_mtime.tv_nsec,
		status.stx_btime.tv_sec * NS_PER_SECOND + status.stx_btime.tv_nsec,
	};
	errno = EINVAL;
	return S_ISREG(status.stx_mode);
}

char *procfs_file_path(int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
	char *path = g_file_read_link(link, NULL);

	return path ? path : g_strdup("a file");
}

GArray *procfs_pids(void)
{
	GArray *pids = g_array_new(false, false, sizeof(u32));
	g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
	const char *name;

	while (proc && (name = g_dir_read_name(proc))) {
		u32 pid = strtoul(name, NULL, 10);

		if (pid && pid != (u32)getpid())
			g_array_append_val(pids, pid);
	}
	return pids;
}
