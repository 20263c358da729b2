#include "base/ending.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

static int pending = -1;
static struct signalfd_siginfo taken;

int ending_watch(void)
{
	struct sigaction hangup;
	sigset_t ending;

	sigemptyset(&ending);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGTERM);
	/* A blocked signal arrives even if nohup has it ignored. */
	sigaction(SIGHUP, NULL, &hangup);
	if (hangup.sa_handler != SIG_IGN)
		sigaddset(&ending, SIGHUP);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	pending = signalfd(pending, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
	return pending;
}

bool ending_take(void)
{
	return read(ending_watch(), &taken, sizeof(taken)) == sizeof(taken);
}

bool ending_was_asked(void)
{
	return taken.ssi_signo;
}

int ending_signal_for_command(void)
{
	return taken.ssi_code == SI_KERNEL ? 0 : (int)taken.ssi_signo;
}
