#include "trace/reopen.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/guard.h"

struct reopening {
	char path[32];
	void (*work)(int fd, void *job);
	void (*discard)(void *job);
	void *job;
};

static void reopen_work(void *data)
{
	struct reopening *reopening = data;
	int fd = open(reopening->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	reopening->work(fd, reopening->job);
	close(fd);
}

static void reopen_discard(void *data)
{
	g_autofree struct reopening *reopening = data;

	reopening->discard(reopening->job);
}

bool reopen_run(struct file *file, void (*work)(int fd, void *job), void (*discard)(void *job),
		void *job)
{
	struct reopening *reopening;

	if (file->is_mute) {
		discard(job);
		return false;
	}
	reopening = g_new(struct reopening, 1);
	*reopening = (struct reopening){.work = work, .discard = discard, .job = job};
	snprintf(reopening->path, sizeof(reopening->path), "/proc/self/fd/%d", file->fd);
	file->is_mute = !guard_run(reopen_work, reopen_discard, reopening);
	if (!file->is_mute)
		g_free(reopening);
	return !file->is_mute;
}
