#include "resolve/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/forker.h"
#include "resolve/planner.h"
#include "resolve/sandbox.h"

#define PATIENCE_NS (20 * NS_PER_SECOND)

struct inspection {
	struct job job;
	struct inspect_request request;
	struct event_base *loop;
	struct plan *plan;
	struct event *exited; /* on a pidfd */
	int memory;	      /* that holds the plan */
	int error;
	bool has_exited; /* and was not killed */
};

/* The descriptors are gcbpf's. */
struct reading {
	int file, debug_folder, memory;
	unsigned int classes;
};

static void inspect_file_system(int fd, struct plan *plan)
{
	struct statfs system;
	u32 type = fstatfs(fd, &system) ? FUSE_SUPER_MAGIC : system.f_type;

	plan->is_on_overlay = type == OVERLAYFS_SUPER_MAGIC;
	plan->is_remote = type == FUSE_SUPER_MAGIC || type == NFS_SUPER_MAGIC ||
			  type == V9FS_MAGIC || type == CIFS_SUPER_MAGIC ||
			  type == SMB2_SUPER_MAGIC || type == CEPH_SUPER_MAGIC;
}

static const char *inspect_parents_path(int fd)
{
	static char path[48];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getppid(), fd);
	return path;
}

static struct plan *inspect_share_plan(int memory)
{
	const int fd = open(inspect_parents_path(memory), O_RDWR);
	struct plan *plan;

	/* A limit on the size of files is meant for gcbpf's output. */
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
	if (fd < 0 || ftruncate(fd, sizeof(struct plan)))
		_exit(errno);
	plan = plan_map(fd);
	close(fd);
	return plan;
}

static void inspect_in_child(const void *request)
{
	const struct reading *reading = request;
	struct plan *plan = inspect_share_plan(reading->memory);
	const bool has_folder =
		reading->debug_folder >= 0 && !chdir(inspect_parents_path(reading->debug_folder));
	const int fd = open(inspect_parents_path(reading->file), O_RDONLY | O_NONBLOCK);

	if (fd < 0)
		_exit(errno);
	inspect_file_system(fd, plan);
	if (!sandbox_enter())
		_exit(errno);
	planner_run(plan, fd, has_folder ? "." : "", reading->classes);
}

static void inspect_on_exited(evutil_socket_t fd, short what, void *job)
{
	struct inspection *inspection = job;
	siginfo_t status = {0};

	(void)what;
	waitid(P_PIDFD, fd, &status, WEXITED);
	inspection->has_exited = status.si_code == CLD_EXITED;
	inspection->error = inspection->has_exited ? status.si_status : 0;
	workers_finish(job);
}

static void inspect_start(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;
	const struct inspect_request *request = &inspection->request;
	const struct reading reading = {request->fd, request->debug_folder,
					memfd_create("plan", MFD_CLOEXEC), request->classes};
	const pid_t child =
		reading.memory < 0 ? -1 : forker_start(inspect_in_child, &reading, sizeof(reading));
	const int fd = child > 0 ? pidfd_open(child, 0) : -1;

	inspection->memory = reading.memory;
	if (fd < 0) {
		inspection->error = errno;
		workers_finish(job);
		return;
	}
	inspection->plan = plan_map(reading.memory);
	inspection->exited = event_new(inspection->loop, fd, EV_READ, inspect_on_exited, job);
	event_add(inspection->exited, NULL);
}

static void inspect_report(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;
	const struct inspect_request *request = &inspection->request;

	if (inspection->error)
		request->done(request->context, NULL, g_strerror(inspection->error));
	else if (inspection->has_exited && inspection->plan->complete &&
		 plan_is_sound(inspection->plan))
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
	close(inspection->memory);
	plan_free(inspection->plan);
}

struct workers *inspect_new_workers(struct event_base *loop)
{
	forker_open();
	return workers_new(loop, (struct workers_limits){4, 32, 128, PATIENCE_NS});
}

void inspect_free_workers(struct workers *workers)
{
	workers_free(workers);
	forker_close();
}

void inspect_file(struct workers *workers, struct event_base *loop,
		  const struct inspect_request *request)
{
	const struct inspection inspection = {{NULL, inspect_start, inspect_report, inspect_give_up,
					       inspect_clear, request->owner},
					      *request,
					      loop,
					      .memory = -1};

	workers_submit(workers, g_memdup2(&inspection, sizeof(inspection)));
}
