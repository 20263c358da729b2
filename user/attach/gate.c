#include "attach/gate.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/fanotify.h>
#include <unistd.h>

static int gate_mark(int gate, const char *path)
{
	if (fanotify_mark(gate, FAN_MARK_ADD | FAN_MARK_IGNORED_MASK, FAN_OPEN_PERM, AT_FDCWD,
			  path))
		return -errno;
	/* That silently does nothing while a writer has the file, and then there is no mark. */
	if (fanotify_mark(gate, FAN_MARK_REMOVE, FAN_ACCESS, AT_FDCWD, path))
		return errno == ENOENT ? -EAGAIN : -errno;
	if (fanotify_mark(gate, FAN_MARK_ADD, FAN_OPEN_PERM | FAN_MODIFY, AT_FDCWD, path))
		return -errno;
	return 0;
}

int gate_open(const char *path)
{
	int gate = fanotify_init(FAN_CLASS_CONTENT | FAN_CLOEXEC, O_RDONLY);
	int error = gate < 0 ? -errno : gate_mark(gate, path);

	if (!error)
		return gate;
	if (gate >= 0)
		close(gate);
	return error;
}
