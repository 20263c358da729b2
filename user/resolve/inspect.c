#include "resolve/inspect.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "resolve/planner.h"

/* A child that is this slow makes room for another, so that stuck files hold up no others. */
#define PROMPT_NS (100 * NS_PER_MS)
#define PROMPT_CHILDREN 4
#define CHILD_HEAP_BYTES (1UL << 30)

struct inspector {
	struct event_base *loop;
	unsigned int classes;
	GQueue waiting, running;
	int prompt_children;
};

struct inspection {
	struct inspector *inspector;
	int fd, pid;
	inspect_done *done;
	void *context;
	struct plan *plan;
	struct event *exited;
	int child; /* a pidfd */
	bool is_slow, timed_out;
};

/* The file shrank under its mapping. The plan is left incomplete, which says so. */
static void inspect_on_bus_error(int number)
{
	(void)number;
	_exit(0);
}

G_GNUC_NORETURN static void inspect_in_child(const struct inspection *job)
{
	const struct rlimit no_core = {0, 0};
	char root[32] = "", path[32];
	int fd;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &no_core);
	signal(SIGBUS, inspect_on_bus_error);
#ifndef __SANITIZE_ADDRESS__
	setrlimit(RLIMIT_DATA, &(struct rlimit){CHILD_HEAP_BYTES, CHILD_HEAP_BYTES});
#endif
	/* The probes must not outlive gcbpf because a stuck child has their descriptors. */
	close_range(STDERR_FILENO + 1, job->fd - 1, 0);
	close_range(job->fd + 1, ~0U, 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", job->fd);
	if (job->pid)
		snprintf(root, sizeof(root), "/proc/%d/root", job->pid);
	fd = open(path, O_RDONLY | O_NONBLOCK);
	if (fd < 0)
		_exit(errno);
	planner_run(job->plan, fd, root, job->inspector->classes);
	_exit(0);
}

static void inspect_release(void *data)
{
	struct inspection *job = data;

	if (job->exited) {
		pidfd_send_signal(job->child, SIGKILL, NULL, 0);
		event_free(job->exited);
		close(job->child);
	}
	plan_free(job->plan);
	g_free(job);
}

static void inspect_start_waiting(struct inspector *inspector);

static void inspect_report(struct inspection *job, const siginfo_t *status)
{
	if (job->timed_out)
		return;
	if (job->plan->complete)
		job->done(job->context, g_steal_pointer(&job->plan), NULL);
	else if (status->si_code == CLD_EXITED && status->si_status)
		job->done(job->context, NULL, g_strerror(status->si_status));
	else
		job->done(job->context, NULL, "it is damaged, or changed while it was being read");
}

static void inspect_on_child(evutil_socket_t fd, short what, void *data)
{
	struct inspection *job = data;
	struct inspector *inspector = job->inspector;
	siginfo_t status = {0};

	inspector->prompt_children -= !job->is_slow;
	if (what & EV_READ) {
		waitid(P_PIDFD, fd, &status, WEXITED);
		g_queue_remove(&inspector->running, job);
		inspect_report(job, &status);
		inspect_release(job);
	} else if (!job->is_slow) {
		job->is_slow = true;
		event_add(job->exited, &(struct timeval){INSPECT_SECONDS, 0});
	} else {
		job->timed_out = true;
		pidfd_send_signal(fd, SIGKILL, NULL, 0);
		event_add(job->exited, NULL);
		job->done(job->context, NULL, "its file system did not answer in time");
	}
	inspect_start_waiting(inspector);
}

static void inspect_start(struct inspection *job)
{
	struct inspector *inspector = job->inspector;
	struct timeval prompt = clock_timeval(PROMPT_NS);
	pid_t child;

	job->plan = plan_new();
	child = fork();
	if (!child)
		inspect_in_child(job);
	job->child = child > 0 ? pidfd_open(child, 0) : -1;
	if (job->child < 0) {
		job->done(job->context, NULL, g_strerror(errno));
		inspect_release(job);
		return;
	}
	job->exited = event_new(inspector->loop, job->child, EV_READ, inspect_on_child, job);
	event_add(job->exited, &prompt);
	g_queue_push_tail(&inspector->running, job);
	inspector->prompt_children++;
}

static void inspect_start_waiting(struct inspector *inspector)
{
	while (inspector->prompt_children < PROMPT_CHILDREN && inspector->waiting.length)
		inspect_start(g_queue_pop_head(&inspector->waiting));
}

struct inspector *inspect_new(struct event_base *loop, unsigned int classes)
{
	struct inspector *inspector = g_new0(struct inspector, 1);

	inspector->loop = loop;
	inspector->classes = classes;
	return inspector;
}

void inspect_free(struct inspector *inspector)
{
	g_queue_clear_full(&inspector->waiting, inspect_release);
	g_queue_clear_full(&inspector->running, inspect_release);
	g_free(inspector);
}

void inspect_file(struct inspector *inspector, int fd, int pid, inspect_done *done, void *context)
{
	struct inspection *job = g_new(struct inspection, 1);

	*job = (struct inspection){
		.inspector = inspector, .fd = fd, .pid = pid, .done = done, .context = context};
	g_queue_push_tail(&inspector->waiting, job);
	inspect_start_waiting(inspector);
}
