#include "base/guard.h"

#include <glib.h>

struct guard {
	void (*work)(void *job);
	void (*discard)(void *job);
	void *job;
	bool done, abandoned;
};

static GMutex lock;
static GCond finished;

static void *guard_thread(void *data)
{
	struct guard *guard = data;
	bool abandoned;

	guard->work(guard->job);
	g_mutex_lock(&lock);
	guard->done = true;
	abandoned = guard->abandoned;
	g_cond_broadcast(&finished);
	g_mutex_unlock(&lock);
	if (abandoned) {
		guard->discard(guard->job);
		g_free(guard);
	}
	return NULL;
}

bool guard_run(void (*work)(void *job), void (*discard)(void *job), void *job)
{
	gint64 deadline = g_get_monotonic_time() + (gint64)(GUARD_TIMEOUT_NS / NS_PER_US);
	struct guard *guard = g_new(struct guard, 1);
	bool done;

	*guard = (struct guard){.work = work, .discard = discard, .job = job};
	g_thread_unref(g_thread_new("gcbpf-read", guard_thread, guard));
	g_mutex_lock(&lock);
	while (!guard->done && g_cond_wait_until(&finished, &lock, deadline))
		;
	done = guard->done;
	guard->abandoned = !done;
	g_mutex_unlock(&lock);
	if (done)
		g_free(guard);
	return done;
}
