/* Loads a library while it would notice a stop, in the way that its argument names. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

static volatile sig_atomic_t was_disturbed;

static void note(int number)
{
	was_disturbed = number;
}

static void *wait_a_while(void *unused)
{
	struct epoll_event event;

	was_disturbed = epoll_wait(epoll_create1(0), &event, 1, 200);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t waiter = 0;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCONT);
	if (!strcmp(argv[argc - 1], "epoll"))
		pthread_create(&waiter, NULL, wait_a_while, NULL);
	else if (!strcmp(argv[argc - 1], "handler"))
		signal(SIGCONT, note);
	else
		sigprocmask(SIG_BLOCK, &signals, NULL);
	usleep(50000);
	dlopen("libutil.so.1", RTLD_NOW);
	if (waiter)
		pthread_join(waiter, NULL);
	sigpending(&signals);
	puts(was_disturbed || sigismember(&signals, SIGCONT) ? "disturbed" : "undisturbed");
	return 0;
}
