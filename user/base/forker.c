#include "base/forker.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

struct order {
	void (*main)(const void *request);
	char request[FORKER_REQUEST_BYTES];
};

static struct {
	pid_t pid;
	int channel;
} forker = {.channel = -1};

static _Noreturn void forker_serve(int channel)
{
	struct order order;
	sigset_t all;

	/* It ends when gcbpf does, and not at a signal to their group. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "gc-reader");
	dup2(channel, STDIN_FILENO);
	close(STDOUT_FILENO);
	close_range(STDERR_FILENO + 1, ~0U, 0);
	while (recv(STDIN_FILENO, &order, sizeof(order), 0) == sizeof(order)) {
		pid_t child = (pid_t)syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);

		if (!child) {
			close(STDIN_FILENO);
			order.main(order.request);
			_exit(0);
		}
		child = child < 0 ? -errno : child;
		send(STDIN_FILENO, &child, sizeof(child), MSG_NOSIGNAL);
	}
	_exit(0);
}

void forker_close(void)
{
	if (forker.pid > 0 && !kill(forker.pid, SIGKILL))
		waitpid(forker.pid, NULL, 0);
	close(forker.channel);
	forker.channel = forker.pid = -1;
}

void forker_open(void)
{
	int ends[2];

	if (forker.pid > 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return;
	forker.pid = fork();
	if (!forker.pid)
		forker_serve(ends[1]);
	close(ends[1]);
	forker.channel = ends[0];
}

pid_t forker_start(void (*main)(const void *request), const void *request, size_t bytes)
{
	struct order order = {main};
	pid_t child = -ECHILD;

	memcpy(order.request, request, bytes);
	if (send(forker.channel, &order, sizeof(order), MSG_NOSIGNAL) > 0)
		TEMP_FAILURE_RETRY(recv(forker.channel, &child, sizeof(child), 0));
	errno = child < 0 ? -child : 0;
	return child < 0 ? -1 : child;
}
