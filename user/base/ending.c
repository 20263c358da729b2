#include "base/ending.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <unistd.h>

static int pending = -1, fatal;
static struct signalfd_siginfo taken;

bool ending_is_signal(int number)
{
	struct sigaction hangup;

	/* A blocked signal arrives even if nohup has it ignored. */
	sigaction(SIGHUP, NULL, &hangup);
	return number == SIGINT || number == SIGTERM ||
	       (number == SIGHUP && hangup.sa_handler != SIG_IGN);
}

int ending_watch(void)
{
	sigset_t ending;

	sigemptyset(&ending);
	for (int number = SIGHUP; number <= SIGTERM; number++)
		if (ending_is_signal(number))
			sigaddset(&ending, number);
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

bool ending_is_own(void)
{
	return taken.ssi_pid == (u32)getpid();
}

void ending_die_of(int number)
{
	fatal = number;
}

/* Destructors run after the atexit() handlers. */
__attribute__((destructor)) static void ending_die(void)
{
	sigset_t only;

	if (!fatal)
		return;
	fflush(NULL);
	signal(fatal, SIG_DFL);
	raise(fatal);
	sigemptyset(&only);
	sigaddset(&only, fatal);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
}
