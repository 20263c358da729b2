#include "scope/launch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/ending.h"
#include "base/invoker.h"
#include "base/pidfd.h"
#include "base/say.h"

#define GRACE_MS 2000
#define SIGNALLED_STATUS 128
/* Time for a signal that goes to a whole cgroup, one process after another, to get there too. */
#define RELAY_DELAY_NS (50 * NS_PER_MS)

G_GNUC_NORETURN static void launch_in_child(int gate, char **command)
{
	char go;
	int error;

	if (read(gate, &go, 1) != 1)
		_exit(EXIT_FAILURE);
	/* If gcbpf is killed while it holds the command, this lets it go on. */
	if (invoker_become() && !prctl(PR_SET_PDEATHSIG, SIGCONT))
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

static bool launch_is_relayed(const struct launch *launch, int number)
{
	static const int own[] = {SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT,
				  SIGCHLD, SIGPIPE, SIGXCPU, SIGXFSZ, SIGSEGV, SIGBUS,
				  SIGILL,  SIGFPE,  SIGTRAP, SIGSYS};

	for (size_t i = 0; i < G_N_ELEMENTS(own); i++)
		if (number == own[i])
			return false;
	return number != launch->kept_signal;
}

static void launch_on_relay(evutil_socket_t fd, short what, void *context)
{
	struct launch *launch = context;

	(void)fd, (void)what;
	for (int number = 1; number < SIGNALS; number++) {
		const u64 since_ns = kernel_signal_owed_since_ns(launch->kernel, number);

		if (!since_ns)
			continue;
		/* It came after the one that set this timer, and its sender needs as long. */
		if (clock_now_ns() - since_ns < RELAY_DELAY_NS) {
			launch_relay_soon(launch);
			continue;
		}
		for (u32 owed = kernel_take_owed_signals(launch->kernel, number);
		     owed && launch_is_relayed(launch, number); owed--)
			kill(launch->pid, number);
	}
}

void launch_relay_soon(struct launch *launch)
{
	const struct timeval delay = clock_timeval(RELAY_DELAY_NS);

	if (launch->relay && !evtimer_pending(launch->relay, NULL))
		event_add(launch->relay, &delay);
}

static void launch_on_signal(evutil_socket_t fd, short what, void *launch)
{
	struct signalfd_siginfo signal;

	(void)what;
	if (read(fd, &signal, sizeof(signal)) > 0)
		launch_relay_soon(launch);
}

static void launch_start_relaying(struct launch *launch, struct event_base *loop)
{
	sigset_t relayed;

	sigemptyset(&relayed);
	for (int number = 1; number < SIGNALS; number++)
		if (launch_is_relayed(launch, number) && !ending_is_signal(number))
			sigaddset(&relayed, number);
	sigprocmask(SIG_BLOCK, &relayed, NULL);
	launch->relay = evtimer_new(loop, launch_on_relay, launch);
	launch->signalled = event_new(loop, signalfd(-1, &relayed, SFD_CLOEXEC | SFD_NONBLOCK),
				      EV_READ | EV_PERSIST, launch_on_signal, launch);
	event_add(launch->signalled, NULL);
}

void launch_stop_relaying(struct launch *launch)
{
	int fd = launch->signalled ? event_get_fd(launch->signalled) : -1;

	g_clear_pointer(&launch->relay, event_free);
	g_clear_pointer(&launch->signalled, event_free);
	if (fd >= 0)
		close(fd);
}

bool launch_start(struct launch *launch, struct event_base *loop, struct kernel *kernel,
		  int kept_signal)
{
	int error = 0;

	launch->kernel = kernel;
	launch->kept_signal = kept_signal;
	launch_start_relaying(launch, loop);
	if (send(launch->gate, "", 1, MSG_NOSIGNAL) != 1 ||
	    read(launch->gate, &error, sizeof(error)) < 0)
		error = errno;
	if (error)
		return say_error("cannot run %s: %s; %s", launch->command[0], g_strerror(error),
				 launch_cure(launch->command[0], error));
	return true;
}

int launch_finish(struct launch *launch, bool terminate)
{
	struct pollfd exited = {.fd = pidfd_of(launch->pid), .events = POLLIN};
	int status;

	close(launch->gate);
	if (terminate)
		kill(launch->pid, SIGTERM);
	poll(&exited, 1, GRACE_MS);
	close(exited.fd);
	if (waitpid(launch->pid, &status, WNOHANG) != launch->pid)
		return -1;
	/* A shell ends its loop only if its own child died of the Ctrl-C. */
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
		ending_die_of(SIGINT);
	return WIFSIGNALED(status) ? SIGNALLED_STATUS + WTERMSIG(status) : WEXITSTATUS(status);
}
