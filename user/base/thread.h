#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <glib.h>
#include <signal.h>

/* The thread takes no signal: the main one reads them. */
static inline GThread *thread_start(const char *name, GThreadFunc run, void *context)
{
	sigset_t all, before;
	GThread *thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	thread = g_thread_new(name, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return thread;
}

#endif
