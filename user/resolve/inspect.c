#include "resolve/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "resolve/planner.h"
#include "resolve/sandbox.h"

#define PATIENCE_NS (20 * NS_PER_SECOND)

struct inspection {
	struct job job;
	struct inspect_request request;
	struct event_base *loop;
	struct plan *plan;
	struct event *exited; /* on a pidfd */
	int error;
};

/* The file shrank under its mapping. The plan is left incomplete, which says so. */
static void inspect_on_bus_error(int number)
{
	(void)number;
	_exit(0);
}

static void inspect_file_system(int fd, struct plan *plan)
{
	struct statfs system;
	u32 type = fstatfs(fd, &system) ? FUSE_SUPER_MAGIC : system.f_type;

	plan->is_on_overlay = type == OVERLAYFS_SUPER_MAGIC;
	plan->is_remote = type == FUSE_SUPER_MAGIC || type == NFS_SUPER_MAGIC ||
			  type == V9FS_MAGIC || type == CIFS_SUPER_MAGIC ||
			  type == SMB2_SUPER_MAGIC || type == CEPH_SUPER_MAGIC;
}

G_GNUC_NORETURN static void inspect_in_child(const struct inspect_request *request,
					     struct plan *plan)
{
	const bool has_folder = request->debug_folder >= 0 && !fchdir(request->debug_folder);
	char path[32];
	int fd;

	signal(SIGBUS, inspect_on_bus_error);
	/* It must hold nothing of gcbpf's while it waits for the file. */
	close_range(0, STDOUT_FILENO, 0);
	close_range(STDERR_FILENO + 1, request->fd - 1, 0);
	close_range(request->fd + 1, ~0U, 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", request->fd);
	fd = open(path, O_RDONLY | O_NONBLOCK);
	if (fd < 0)
		_exit(errno);
	inspect_file_system(fd, plan);
	if (!sandbox_enter())
		_exit(errno);
	planner_run(plan, fd, has_folder ? "." : "", request->classes);
	_exit(0);
}

static void inspect_on_exited(evutil_socket_t fd, short what, void *job)
{
	siginfo_t status = {0};

	(void)what;
	waitid(P_PIDFD, fd, &status, WEXITED);
	if (status.si_code == CLD_EXITED)
		((struct inspection *)job)->error = status.si_status;
	workers_finish(job);
}

static void inspect_start(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;
	pid_t child;
	int fd;

	inspection->plan = plan_new();
	child = fork();
	if (!child)
		inspect_in_child(&inspection->request, inspection->plan);
	fd = child > 0 ? pidfd_open(child, 0) : -1;
	inspection->error = fd < 0 ? errno : 0;
	/* The child that reads another file must not be able to change this plan. */
	madvise(inspection->plan, sizeof(struct plan), MADV_DONTFORK);
	if (fd < 0) {
		workers_finish(job);
		return;
	}
	inspection->exited = event_new(inspection->loop, fd, EV_READ, inspect_on_exited, job);
	event_add(inspection->exited, NULL);
}

static void inspect_report(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;
	const struct inspect_request *request = &inspection->request;

	if (inspection->error)
		request->done(request->context, NULL, g_strerror(inspection->error));
	else if (inspection->plan->complete && plan_is_sound(inspection->plan))
		request->done(request->context, g_steal_pointer(&inspection->plan), NULL);
	else
		request->done(request->context, NULL,
			      "it is damaged, or changed while it was being read");
}

static void inspect_give_up(struct job *job)
{
	const struct inspection *inspection = (struct inspection *)job;

	pidfd_send_signal(event_get_fd(inspection->exited), SIGKILL, NULL, 0);
	workers_cancel(job);
	inspection->request.done(inspection->request.context, NULL,
				 "its file system did not answer in time");
}

static void inspect_clear(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;

	if (inspection->exited) {
		int child = event_get_fd(inspection->exited);

		pidfd_send_signal(child, SIGKILL, NULL, 0);
		event_free(inspection->exited);
		close(child);
	}
	plan_free(inspection->plan);
}

struct workers *inspect_new_workers(struct event_base *loop)
{
	return workers_new(loop, (struct workers_limits){4, 32, 128, PATIENCE_NS});
}

void inspect_file(struct workers *workers, struct event_base *loop,
		  const struct inspect_request *request)
{
	const struct inspection inspection = {{NULL, inspect_start, inspect_report, inspect_give_up,
					       inspect_clear, request->owner},
					      *request,
					      loop};

	workers_submit(workers, g_memdup2(&inspection, sizeof(inspection)));
}
