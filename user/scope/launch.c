#include "scope/launch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/ending.h"
#include "base/invoker.h"
#include "base/say.h"

#define GRACE_MS 2000
#define SIGNALLED_STATUS 128

G_GNUC_NORETURN static void launch_in_child(int gate, char **command)
{
	char go;
	int error;

	if (read(gate, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	if (invoker_become())
		execvp(command[0], command);
	error = errno;
	send(gate, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(EXIT_FAILURE);
}

bool launch_prepare(struct launch *launch, char **command)
{
	int ends[2];

	*launch = (struct launch){.command = command};
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ||
	    (launch->pid = fork()) < 0) {
		launch->pid = 0;
		return say_error("cannot start %s: %s", command[0], g_strerror(errno));
	}
	close(ends[!launch->pid ? 0 : 1]);
	if (!launch->pid)
		launch_in_child(ends[1], command);
	launch->gate = ends[0];
	return true;
}

static const char *launch_cure(const char *program, int error)
{
	if (error == EACCES)
		return "it must be a file that you may execute; for a script, put its interpreter "
		       "first";
	if (error == ENOENT && !strchr(program, '/'))
		return "check its name, and that it is on sudo's PATH";
	if (error == ENOENT && access(program, F_OK) == 0)
		return "the file is there, so check its #! line or its dynamic loader";
	return "check that it runs without gcbpf";
}

bool launch_start(struct launch *launch)
{
	int error = 0;

	if (send(launch->gate, "", 1, MSG_NOSIGNAL) != 1 ||
	    read(launch->gate, &error, sizeof(error)) < 0)
		error = errno;
	if (error)
		return say_error("cannot run %s: %s; %s", launch->command[0], g_strerror(error),
				 launch_cure(launch->command[0], error));
	return true;
}

bool launch_outlast(const struct launch *launch, u64 deadline_ns)
{
	struct pollfd ends[] = {{ending_watch(), POLLIN}, {pidfd_open(launch->pid, 0), POLLIN}};
	bool in_time = true;

	while (in_time && !ending_was_asked() && !ends[1].revents) {
		u64 now_ns = clock_now_ns(), left_ns = deadline_ns - MIN(deadline_ns, now_ns);
		const struct timespec left = {(time_t)(left_ns / NS_PER_SECOND),
					      (long)(left_ns % NS_PER_SECOND)};

		in_time = ppoll(ends, G_N_ELEMENTS(ends), deadline_ns ? &left : NULL, NULL);
		ending_take();
	}
	close(ends[1].fd);
	return in_time;
}

int launch_finish(struct launch *launch, int signal, bool patient)
{
	struct pollfd exited = {.fd = pidfd_open(launch->pid, 0), .events = POLLIN};
	sigset_t none;
	int status;

	/* While gcbpf only waits for the command, a second Ctrl-C may end it. */
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);

	close(launch->gate);
	if (signal)
		kill(launch->pid, signal);
	poll(&exited, 1, patient ? -1 : GRACE_MS);
	close(exited.fd);
	if (waitpid(launch->pid, &status, WNOHANG) != launch->pid)
		return -1;
	return WIFSIGNALED(status) ? SIGNALLED_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
}
