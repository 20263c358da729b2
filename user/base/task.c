#include "base/task.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool task_is_live(int folder, u32 thread)
{
	char path[24], text[256] = "";
	const char *flags;
	int fd;

	snprintf(path, sizeof(path), "%u/stat", thread);
	fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	flags = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;
	close(fd);
	for (int i = 0; flags && i <= TASK_FIELD_FLAGS; i++)
		flags = strchr(flags + 1, ' ');
	return flags && !(strtoul(flags, NULL, 10) & TASK_EXITING);
}

u32 task_find_live(u32 pid)
{
	const struct dirent *entry;
	char path[32];
	u32 thread = 0;
	DIR *threads;

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	threads = opendir(path);
	if (!threads)
		return 0;
	while (!thread && (entry = readdir(threads))) {
		thread = strtoul(entry->d_name, NULL, 10);
		if (thread && !task_is_live(dirfd(threads), thread))
			thread = 0;
	}
	closedir(threads);
	return thread;
}
