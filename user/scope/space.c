#include "scope/space.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/guard.h"

/* A line is "start-end permissions offset device inode path". */
static bool space_parse_mapping(char *line, struct mapping *mapping)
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

static void space_clear_read(void *data)
{
	struct locking_read *job = data;

	for (guint i = 0; job->fds && i < job->fds->len; i++)
		close(g_array_index(job->fds, int, i));
	g_clear_pointer(&job->fds, g_array_unref);
	g_clear_pointer(&job->mappings, g_array_unref);
	g_free(job->text);
}

static void space_end_late_read(void *data)
{
	struct locking_read *job = data;

	G_LOCK(locked);
	g_hash_table_remove(locked, GUINT_TO_POINTER(job->pid));
	G_UNLOCK(locked);
	space_clear_read(job);
	g_free(job);
}

/* If it fails, it has taken over what `request` held. */
static bool space_guard(void (*work)(void *job), struct locking_read *request)
{
	struct locking_read *job = g_memdup2(request, sizeof(*request));
	bool is_free;

	G_LOCK(locked);
	if (!locked)
		locked = g_hash_table_new(NULL, NULL);
	is_free = g_hash_table_add(locked, GUINT_TO_POINTER(job->pid));
	G_UNLOCK(locked);
	if (is_free && guard_run(work, space_end_late_read, job)) {
		*request = *job;
		*job = (struct locking_read){.pid = request->pid};
		space_end_late_read(job);
		errno = request->error;
		return true;
	}
	if (!is_free) {
		space_clear_read(job);
		g_free(job);
	}
	errno = ETIMEDOUT;
	return false;
}

static void space_read_maps(void *data)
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
		if (space_parse_mapping(line, &mapping))
			g_array_append_val(job->mappings, mapping);
	free(line);
	fclose(maps);
}

GArray *space_code_mappings(u32 pid)
{
	struct locking_read job = {.pid = pid};

	return space_guard(space_read_maps, &job) ? job.mappings : NULL;
}

static void space_open_map_files(void *data)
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

void space_open_mappings(u32 pid, const struct mapping *mappings, u32 count, int *fds)
{
	struct locking_read job = {.pid = pid,
				   .mappings = g_array_new(false, false, sizeof(*mappings)),
				   .fds = g_array_new(false, false, sizeof(*fds))};
	bool is_done;

	g_array_append_vals(job.mappings, mappings, count);
	is_done = space_guard(space_open_map_files, &job);
	for (u32 i = 0; i < count; i++)
		fds[i] = is_done ? g_array_index(job.fds, int, i) : -ETIMEDOUT;
	if (is_done) {
		g_array_set_size(job.fds, 0);
		space_clear_read(&job);
	}
}

int space_open_mapping(u32 pid, const struct mapping *mapping)
{
	int fd;

	space_open_mappings(pid, mapping, 1, &fd);
	return fd;
}

static void space_read_whole(void *data)
{
	struct locking_read *job = data;
	g_autofree char *path = g_strdup_printf("/proc/%u/%s", job->pid, job->name);

	g_file_get_contents(path, &job->text, &job->size, NULL);
}

char *space_read_words(u32 pid, const char *name, gsize *size)
{
	struct locking_read job = {.pid = pid, .name = name};

	if (!space_guard(space_read_whole, &job))
		return NULL;
	*size = job.size;
	return job.text;
}
