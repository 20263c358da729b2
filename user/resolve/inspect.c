#include "resolve/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/forker.h"
#include "base/pidfd.h"
#include "resolve/planner.h"
#include "resolve/sandbox.h"
#include "resolve/symbols.h"

#ifndef FUSE_SUPER_MAGIC /* in the headers from Linux 5.17 */
#define FUSE_SUPER_MAGIC 0x65735546
#endif

#define PATIENCE_NS (20 * NS_PER_SECOND)

struct inspection {
	struct job job;
	struct inspect_request request;
	struct event_base *loop;
	struct plan *plan;
	GByteArray *answer;   /* in place of a plan */
	struct event *exited; /* on a pidfd */
	struct event *readable;
	int pipe[2], question[2];
	size_t received;
	int error;
};

/* The descriptors are gcbpf's. */
struct reading {
	int file, debug_folder, pipe, question;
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

static void inspect_name_in_child(int question, int fd, const char *debug_folder, int out)
{
	u64 offsets[SYMBOLS_BATCH];
	const ssize_t asked = read(question, offsets, sizeof(offsets));
	g_autoptr(GBytes) answer = NULL;
	const u8 *rest;
	ssize_t written;
	gsize size;

	if (asked < 0 || !sandbox_enter())
		_exit(errno);
	answer = symbols_name(fd, debug_folder, offsets, asked / sizeof(*offsets));
	for (rest = g_bytes_get_data(answer, &size); size; rest += written, size -= written)
		if ((written = write(out, rest, size)) < 0)
			_exit(errno);
}

static void inspect_in_child(const void *request)
{
	const struct reading *reading = request;
	const bool has_folder =
		reading->debug_folder >= 0 && !chdir(inspect_parents_path(reading->debug_folder));
	const int out = open(inspect_parents_path(reading->pipe), O_WRONLY);
	const int fd = open(inspect_parents_path(reading->file), O_RDONLY | O_NONBLOCK);
	struct plan *plan = plan_new();
	struct iovec next;
	ssize_t written;

	if (fd < 0 || out < 0)
		_exit(errno);
	if (reading->question >= 0) {
		inspect_name_in_child(open(inspect_parents_path(reading->question), O_RDONLY), fd,
				      has_folder ? "." : "", out);
		return;
	}
	inspect_file_system(fd, plan);
	if (!sandbox_enter())
		_exit(errno);
	planner_run(plan, fd, has_folder ? "." : "", reading->classes);
	for (size_t sent = 0; (next = plan_bytes_from(plan, sent)).iov_len; sent += written)
		if ((written = write(out, next.iov_base, next.iov_len)) < 0)
			_exit(errno);
}

static void inspect_read_answer(struct inspection *inspection, int fd)
{
	u8 piece[PIPE_BUF];
	ssize_t got;

	while (inspection->answer->len < SYMBOLS_ANSWER_BYTES) {
		if ((got = read(fd, piece, sizeof(piece))) <= 0)
			return;
		g_byte_array_append(inspection->answer, piece, got);
	}
	event_del(inspection->readable);
}

static void inspect_on_readable(evutil_socket_t fd, short what, void *job)
{
	struct inspection *inspection = job;
	struct iovec next;
	ssize_t got;

	(void)what;
	if (inspection->answer) {
		inspect_read_answer(inspection, fd);
		return;
	}
	for (; (next = plan_bytes_from(inspection->plan, inspection->received)).iov_len;
	     inspection->received += got)
		if ((got = read(fd, next.iov_base, next.iov_len)) <= 0)
			return;
	event_del(inspection->readable);
}

static void inspect_on_exited(evutil_socket_t fd, short what, void *job)
{
	struct inspection *inspection = job;
	siginfo_t status = {0};

	pidfd_wait(fd, &status);
	inspection->error = status.si_code == CLD_EXITED ? status.si_status : 0;
	if (inspection->answer && status.si_code != CLD_EXITED)
		inspection->error = EIO;
	inspect_on_readable(inspection->pipe[0], what, job);
	workers_finish(job);
}

/* Returns its pidfd, or -1. */
static int inspect_start_child(struct inspection *inspection)
{
	const struct inspect_request *request = &inspection->request;
	struct reading reading = {request->fd, request->debug_folder, .classes = request->classes};
	pid_t child;

	if (pipe2(inspection->pipe, O_CLOEXEC | O_NONBLOCK))
		return -1;
	if (request->named && (pipe2(inspection->question, O_CLOEXEC | O_NONBLOCK) ||
			       write(inspection->question[1], request->offsets,
				     request->offset_count * sizeof(*request->offsets)) < 0))
		return -1;
	reading.pipe = inspection->pipe[1];
	reading.question = inspection->question[0];
	child = forker_start(inspect_in_child, &reading, sizeof(reading));
	return child < 0 ? -1 : pidfd_of(child);
}

static void inspect_start(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;
	const int child = inspect_start_child(inspection);

	if (child < 0) {
		inspection->error = errno;
		workers_finish(job);
		return;
	}
	if (inspection->request.named)
		inspection->answer = g_byte_array_new();
	else
		inspection->plan = plan_new();
	inspection->exited = event_new(inspection->loop, child, EV_READ, inspect_on_exited, job);
	inspection->readable = event_new(inspection->loop, inspection->pipe[0],
					 EV_READ | EV_PERSIST, inspect_on_readable, job);
	event_add(inspection->exited, NULL);
	event_add(inspection->readable, NULL);
}

static void inspect_report(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;
	const struct inspect_request *request = &inspection->request;
	g_autoptr(GBytes) answer =
		inspection->answer
			? g_byte_array_free_to_bytes(g_steal_pointer(&inspection->answer))
			: NULL;

	if (request->named)
		request->named(request->context, inspection->error ? NULL : answer);
	else if (inspection->error)
		request->done(request->context, NULL, g_strerror(inspection->error));
	else if (!plan_bytes_from(inspection->plan, inspection->received).iov_len &&
		 inspection->plan->complete && plan_is_sound(inspection->plan))
		request->done(request->context, g_steal_pointer(&inspection->plan), NULL);
	else
		request->done(request->context, NULL,
			      "it is damaged, or changed while it was being read");
}

static void inspect_give_up(struct job *job)
{
	const struct inspection *inspection = (struct inspection *)job;

	pidfd_kill(event_get_fd(inspection->exited));
	workers_cancel(job);
	if (inspection->request.named)
		inspection->request.named(inspection->request.context, NULL);
	else
		inspection->request.done(inspection->request.context, NULL,
					 "its file system did not answer in time");
}

static void inspect_clear(struct job *job)
{
	struct inspection *inspection = (struct inspection *)job;

	if (inspection->exited) {
		int child = event_get_fd(inspection->exited);

		pidfd_kill(child);
		event_free(inspection->exited);
		event_free(inspection->readable);
		close(child);
	}
	for (int end = 0; end < 2; end++) {
		close(inspection->pipe[end]);
		close(inspection->question[end]);
	}
	g_clear_pointer(&inspection->answer, g_byte_array_unref);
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
					      .pipe = {-1, -1},
					      .question = {-1, -1}};

	workers_submit(workers, g_memdup2(&inspection, sizeof(inspection)));
}
