#include "scope/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pidfd.h"
#include "base/task.h"

#define FIRST_READ_BYTES 1000 /* which malloc() has at hand */
#define PF_FORKNOEXEC 0x40
#define PF_SIGNALED 0x400

/* Of /proc/PID/stat, counted from the one after the name. */
enum {
	FIELD_FLAGS = TASK_FIELD_FLAGS,
	FIELD_START = 19,
	FIELD_PENDING = 28,
};

static int procfs_open(u32 pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

/* Closes it. */
static char *procfs_read_all(int fd, size_t *size)
{
	size_t room = 0;
	char *text = NULL;
	ssize_t got;

	if (fd < 0)
		return NULL;
	*size = 0;
	do {
		if (*size == room)
			text = g_realloc(text, (room = MAX(4 * room, FIRST_READ_BYTES)) + 1);
		got = read(fd, text + *size, room - *size);
		*size += MAX(got, 0);
	} while (got > 0);
	text[*size] = '\0';
	close(fd);
	return text;
}

char *procfs_read_sized(u32 pid, const char *name, size_t *size)
{
	return procfs_read_all(procfs_open(pid, name), size);
}

char *procfs_read_path(const char *path)
{
	size_t size;

	return procfs_read_all(open(path, O_RDONLY | O_CLOEXEC), &size);
}

char *procfs_read(u32 pid, const char *name)
{
	size_t size;

	return procfs_read_sized(pid, name, &size);
}

char *procfs_read_comm(u32 pid)
{
	size_t size;
	char *text = procfs_read_sized(pid, "comm", &size);

	if (text && size)
		text[size - 1] = '\0';
	return text;
}

/* A line is "start-end permissions offset device inode path". */
static bool procfs_parse_mapping(char *line, struct mapping *mapping)
{
	mapping->start = strtoull(line, &line, 16);
	mapping->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, 6) < 6 || line[3] != 'x' || line[4] != 'p')
		return false;
	mapping->offset = strtoull(line + 5, &line, 16);
	line = strchr(line + 1, ' ');
	mapping->inode = line ? strtoull(line, NULL, 10) : 0;
	return mapping->inode;
}

bool procfs_read_mappings(u32 pid, struct mapping **mappings, u32 *count)
{
	const int fd = procfs_open(pid, "maps");
	FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
	struct mapping mapping;
	char *line = NULL;
	size_t size = 0;

	*mappings = NULL;
	*count = 0;
	if (!maps)
		return false;
	while (*count < PROCFS_MAPPINGS && getline(&line, &size, maps) > 0) {
		if (!procfs_parse_mapping(line, &mapping))
			continue;
		*mappings = g_renew(struct mapping, *mappings, *count + 1);
		(*mappings)[(*count)++] = mapping;
	}
	free(line);
	fclose(maps);
	return true;
}

int procfs_open_mapping(u32 pid, const struct mapping *mapping)
{
	char path[80];

	snprintf(path, sizeof(path), "/proc/%u/map_files/%lx-%lx", pid, mapping->start,
		 mapping->end);
	return open(path, O_PATH | O_CLOEXEC);
}

bool procfs_read_status(u32 pid, struct procfs_status *status)
{
	g_autofree char *text = procfs_read(pid, "stat");
	const char *name_end = text ? strrchr(text, ')') : NULL;
	g_auto(GStrv) fields = name_end && name_end[1] ? g_strsplit(name_end + 2, " ", 0) : NULL;
	u64 flags, start_ns;

	if (!fields || g_strv_length(fields) <= FIELD_PENDING)
		return false;
	flags = strtoul(fields[FIELD_FLAGS], NULL, 10);
	status->is_bare_fork = flags & PF_FORKNOEXEC;
	status->is_exiting = flags & TASK_EXITING;
	status->is_killed = (flags & PF_SIGNALED) ||
			    (strtoul(fields[FIELD_PENDING], NULL, 10) & 1UL << (SIGKILL - 1));
	start_ns = strtoull(fields[FIELD_START], NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	status->age_ns = clock_read_ns(CLOCK_BOOTTIME) - start_ns;
	return true;
}

/* A pidfd becomes readable when the last thread has exited. */
bool procfs_is_running(u32 pid)
{
	struct pollfd exited = {pidfd_of((pid_t)pid), POLLIN};
	bool is_running = exited.fd >= 0 && !poll(&exited, 1, 0);

	if (exited.fd >= 0)
		close(exited.fd);
	return is_running;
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
