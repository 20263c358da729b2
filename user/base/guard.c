#include "base/guard.h"

#include <glib.h>
#include <signal.h>

struct guard {
	void (*work)(void *job);
	void (*discard)(void *job);
	void *job;
	bool done, abandoned;
};

static GMutex lock;
static GCond finished;
static GAsyncQueue *idle; /* of the thread that takes the next job; starting one is slow */

static void *guard_thread(void *queue)
{
	struct guard *guard = NULL;
	bool abandoned = false;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, NULL);
	while (!abandoned) {
		guard = g_async_queue_pop(queue);
		guard->work(guard->job);
		g_mutex_lock(&lock);
		guard->done = true;
		abandoned = guard->abandoned;
		g_mutex_unlock(&lock);
		g_cond_broadcast(&finished);
	}
	guard->discard(guard->job);
	g_free(guard);
	g_async_queue_unref(queue);
	return NULL;
}

bool guard_run(void (*work)(void *job), void (*discard)(void *job), void *job)
{
	gint64 deadline = g_get_monotonic_time() + (gint64)(GUARD_TIMEOUT_NS / NS_PER_US);
	struct guard *guard = g_new(struct guard, 1);
	bool done;

	*guard = (struct guard){.work = work, .discard = discard, .job = job};
	if (!idle) {
		idle = g_async_queue_new();
		g_thread_unref(g_thread_new("gcbpf-read", guard_thread, idle));
	}
	g_async_queue_push(idle, guard);
	g_mutex_lock(&lock);
	while (!guard->done && g_cond_wait_until(&finished, &lock, deadline))
		;
	done = guard->done;
	guard->abandoned = !done;
	g_mutex_unlock(&lock);
	if (done)
		g_free(guard);
	else
		idle = NULL;
	return done;
}
