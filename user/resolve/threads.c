/*
 * /proc/PID/task lists threads from the oldest to the newest. So the search for new ones goes
 * backwards, and stops at the first that an earlier search has seen. A call reads one small file
 * for each thread that matches or is new, however many others there are.
 */
#include "resolve/threads.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define NAMING_NS (2 * NS_PER_SECOND) /* a thread gets its name a little after it starts */
#define DOTS 2			      /* "." and ".." */
#define NAME_TO_START_TIME 20	      /* fields of stat */
#define TEXT_SIZE 512
#define ENTRY_BYTES 32UL /* a dirent64 for the longest ID */
#define MOST_LISTED 1024

static bool threads_read(int tasks, u32 id, const char *name, char text[TEXT_SIZE])
{
	ssize_t size;
	int fd;

	snprintf(text, TEXT_SIZE, "%u/%s", id, name);
	fd = openat(tasks, text, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	size = read(fd, text, TEXT_SIZE - 1);
	close(fd);
	text[size > 0 ? size : 0] = 0;
	return size > 0;
}

/* False if there are not so many. The kernel counts up to `first` anew for each call. */
static bool threads_list(int tasks, u32 first, u32 count, u32 *ids)
{
	g_autofree char *entries = g_malloc(count * ENTRY_BYTES + sizeof(struct dirent64));
	const ssize_t size = lseek(tasks, DOTS + (off_t)first, SEEK_SET) < 0
				     ? 0
				     : getdents64(tasks, entries, count * ENTRY_BYTES);

	for (ssize_t at = 0; at < size && count; count--) {
		const struct dirent64 *entry = (const void *)(entries + at);

		*ids++ = (u32)strtoul(entry->d_name, NULL, 10);
		at += entry->d_reclen;
	}
	return !count;
}

static void threads_remember(struct threads *threads, u32 id)
{
	for (u32 i = 0; i < threads->count; i++)
		if (threads->items[i].id == id)
			return;
	if (threads->count < THREADS_MOST)
		threads->items[threads->count++] = (struct named_thread){.id = id};
}

/* Returns whether an earlier search has seen it, and so all the older ones. */
static bool threads_consider(struct threads *threads, int tasks, u32 id,
			     const char *const *patterns)
{
	const u64 tick_ns = NS_PER_SECOND / sysconf(_SC_CLK_TCK);
	char text[TEXT_SIZE], *name, *field;

	if (!threads_read(tasks, id, "stat", text))
		return false;
	name = strchr(text, '(');
	field = strrchr(text, ')');
	if (!name || !field)
		return false;
	*field = 0;
	for (int j = 0; field && j < NAME_TO_START_TIME; j++)
		field = strchr(field + 1, ' ');
	if (field && strtoull(field, NULL, 10) * tick_ns + NAMING_NS < threads->searched_ns)
		return true;
	for (const char *const *pattern = patterns; *pattern; pattern++)
		if (!fnmatch(*pattern, name + 1, 0))
			threads_remember(threads, id);
	return false;
}

static void threads_search(struct threads *threads, int tasks, const char *const *patterns)
{
	const u64 now_ns = clock_read_ns(CLOCK_BOOTTIME);
	u32 ids[MOST_LISTED], left, batch = 1;
	bool is_seen = false;
	struct stat folder;

	if (fstat(tasks, &folder) || folder.st_nlink < DOTS)
		return;
	for (left = folder.st_nlink - DOTS; left && !is_seen;) {
		batch = MIN(batch, left);
		/* A thread that exits cuts a listing short. A smaller one then skips no other. */
		if (!threads_list(tasks, left - batch, batch, ids)) {
			left -= batch == 1;
			batch = MAX(batch / 2, 1);
			continue;
		}
		for (u32 i = batch; i-- > 0 && !is_seen;)
			is_seen = threads_consider(threads, tasks, ids[i], patterns);
		left -= batch;
		batch = MIN(2 * batch, MOST_LISTED);
	}
	threads->searched_ns = now_ns;
}

static int threads_open(u32 pid)
{
	char path[TEXT_SIZE];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool threads_is_among(u32 pid, u32 id, const u32 *ids, u32 count)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/task/%u/status", pid, id);
	g_autofree char *status = NULL;
	char *line = g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "\nNSpid:\t")
								    : NULL;

	if (line) {
		*strchrnul(line + 1, '\n') = 0;
		id = (u32)strtoul(strrchr(line, '\t'), NULL, 10);
	}
	while (count && ids[count - 1] != id)
		count--;
	return count;
}

void threads_choose_between(struct threads *threads, u32 pid, const u32 *ids, u32 count)
{
	const int tasks = threads_open(pid);
	const u32 known = threads->count;
	u32 met = 0, id;

	if (tasks < 0)
		return;
	for (u32 i = 0; met < 2 && i < THREADS_MOST && threads_list(tasks, i, 1, &id); i++)
		if (threads_is_among(pid, id, ids, count))
			met++;
		else if (met)
			threads_remember(threads, id);
	if (met < 2)
		threads->count = known;
	close(tasks);
}

bool threads_add_cpu(struct threads *threads, u32 pid, const char *const *patterns)
{
	char text[TEXT_SIZE];
	double used_us = 0, weighted_us = 0;
	bool has_read = false;
	const int tasks = threads_open(pid);

	if (tasks < 0)
		return false;
	threads_search(threads, tasks, patterns);
	for (u32 i = threads->count; i-- > 0;) {
		struct named_thread *thread = &threads->items[i];
		u32 cpu_us, waited_us;
		char *rest;

		if (!threads_read(tasks, thread->id, "schedstat", text)) {
			if (errno == ENOENT)
				*thread = threads->items[--threads->count];
			continue;
		}
		/* They wrap after 71 minutes, which leaves the differences right. */
		cpu_us = (u32)(strtoull(text, &rest, 10) / NS_PER_US) - thread->cpu_us;
		waited_us = (u32)(strtoull(rest, NULL, 10) / NS_PER_US) - thread->waited_us;
		thread->cpu_us += cpu_us;
		thread->waited_us += waited_us;
		threads->cpu_ns += (u64)cpu_us * NS_PER_US;
		used_us += cpu_us;
		weighted_us += cpu_us ? (double)cpu_us * cpu_us / ((double)cpu_us + waited_us) : 0;
		has_read = true;
	}
	close(tasks);
	threads->running_share = used_us ? weighted_us / used_us : 1;
	return has_read;
}
