#include "scope/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/guard.h"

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

/* A read that takes the lock on a process's address space, which the process can hold for ever. */
struct locking_read {
	u32 pid;
	const char *name; /* a literal */
	GArray *mappings;
	GArray *fds;
	char *text;
	gsize size;
	int error;
};

/* The processes for which such a read is still waiting. */
static GHashTable *locked;
G_LOCK_DEFINE_STATIC(locked);

static void procfs_clear_read(void *data)
{
	struct locking_read *job = data;

	for (guint i = 0; job->fds && i < job->fds->len; i++)
		close(g_array_index(job->fds, int, i));
	g_clear_pointer(&job->fds, g_array_unref);
	g_clear_pointer(&job->mappings, g_array_unref);
	g_free(job->text);
}

static void procfs_end_late_read(void *data)
{
	struct locking_read *job = data;

	G_LOCK(locked);
	g_hash_table_remove(locked, GUINT_TO_POINTER(job->pid));
	G_UNLOCK(locked);
	procfs_clear_read(job);
	g_free(job);
}

/* If it fails, it has taken over what `request` held. */
static bool procfs_guard(void (*work)(void *job), struct locking_read *request)
{
	struct locking_read *job = g_memdup2(request, sizeof(*request));
	bool is_free;

	G_LOCK(locked);
	if (!locked)
		locked = g_hash_table_new(NULL, NULL);
	is_free = g_hash_table_add(locked, GUINT_TO_POINTER(job->pid));
	G_UNLOCK(locked);
	if (is_free && guard_run(work, procfs_end_late_read, job)) {
		*request = *job;
		*job = (struct locking_read){.pid = request->pid};
		procfs_end_late_read(job);
		errno = request->error;
		return true;
	}
	if (!is_free) {
		procfs_clear_read(job);
		g_free(job);
	}
	errno = ETIMEDOUT;
	return false;
}

static void procfs_read_maps(void *data)
{
	struct locking_read *job = data;
	g_autofree char *path = g_strdup_printf("/proc/%u/maps", job->pid);
	FILE *maps = fopen(path, "re");
	struct mapping mapping;
	char *line = NULL;
	size_t size = 0;

	if (!maps) {
		job->error = errno;
		return;
	}
	job->mappings = g_array_new(false, false, sizeof(mapping));
	while (getline(&line, &size, maps) > 0)
		if (procfs_parse_mapping(line, &mapping))
			g_array_append_val(job->mappings, mapping);
	free(line);
	fclose(maps);
}

GArray *procfs_code_mappings(u32 pid)
{
	struct locking_read job = {.pid = pid};

	return procfs_guard(procfs_read_maps, &job) ? job.mappings : NULL;
}

static void procfs_open_map_files(void *data)
{
	struct locking_read *job = data;

	for (guint i = 0; i < job->mappings->len; i++) {
		const struct mapping *mapping = &g_array_index(job->mappings, struct mapping, i);
		char path[80];
		int fd;

		snprintf(path, sizeof(path), "/proc/%u/map_files/%lx-%lx", job->pid, mapping->start,
			 mapping->end);
		fd = open(path, O_PATH | O_CLOEXEC);
		if (fd < 0)
			fd = -errno;
		g_array_append_val(job->fds, fd);
	}
}

void procfs_open_mappings(u32 pid, const struct mapping *mappings, u32 count, int *fds)
{
	struct locking_read job = {.pid = pid,
				   .mappings = g_array_new(false, false, sizeof(*mappings)),
				   .fds = g_array_new(false, false, sizeof(*fds))};
	bool is_done;

	g_array_append_vals(job.mappings, mappings, count);
	is_done = procfs_guard(procfs_open_map_files, &job);
	for (u32 i = 0; i < count; i++)
		fds[i] = is_done ? g_array_index(job.fds, int, i) : -ETIMEDOUT;
	if (is_done) {
		g_array_set_size(job.fds, 0);
		procfs_clear_read(&job);
	}
}

int procfs_open_mapping(u32 pid, const struct mapping *mapping)
{
	int fd;

	procfs_open_mappings(pid, mapping, 1, &fd);
	return fd;
}

static void procfs_read_whole(void *data)
{
	struct locking_read *job = data;
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", job->pid, job->name);

	g_file_get_contents(path, &job->text, &job->size, NULL);
}

char *procfs_read_words(u32 pid, const char *name, gsize *size)
{
	struct locking_read job = {.pid = pid, .name = name};

	if (!procfs_guard(procfs_read_whole, &job))
		return NULL;
	*size = job.size;
	return job.text;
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
