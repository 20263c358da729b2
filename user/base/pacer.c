#include "base/pacer.h"

#include <glib.h>

#include "base/array.h"
#include "base/clock.h"

#define REST_NS (25 * NS_PER_MS)
#define PROMPT_WAKES 100 /* in a burst */

struct pacer {
	struct event_base *loop;
	bool may_rest;
	pacer_reader *read;
	void *context;
	GPtrArray *events;
	struct event *rested;
	u64 due_ns; /* when it would have had this many wakes, at one for each rest */
};

/* Rests end at the same times for every pacer, so that they share a wake. */
static void pacer_rest(struct pacer *pacer, enum news news)
{
	const struct timeval rest =
		clock_timeval(news == NEWS_LEFT ? 0 : REST_NS - clock_now_ns() % REST_NS);

	event_base_update_cache_time(pacer->loop);
	event_add(pacer->rested, &rest);
}

static void pacer_on_readable(evutil_socket_t fd, short what, void *context)
{
	struct pacer *pacer = context;
	const enum news news = pacer->read(pacer->context);
	const u64 now_ns = clock_now_ns();

	(void)fd, (void)what;
	pacer->due_ns = MAX(pacer->due_ns, now_ns) + REST_NS;
	if (!pacer->may_rest || pacer->due_ns <= now_ns + PROMPT_WAKES * REST_NS)
		return;
	array_for_each(struct event, event, pacer->events)
		event_del(event);
	pacer_rest(pacer, news);
}

static void pacer_on_rested(evutil_socket_t fd, short what, void *context)
{
	struct pacer *pacer = context;
	const enum news news = pacer->read(pacer->context);

	(void)fd, (void)what;
	if (news != NEWS_NONE) {
		pacer->due_ns = clock_now_ns() + PROMPT_WAKES * REST_NS;
		pacer_rest(pacer, news);
		return;
	}
	array_for_each(struct event, event, pacer->events)
		event_add(event, NULL);
	/* Adding a perf event to the loop clears its readiness. */
	pacer->read(pacer->context);
}

struct pacer *pacer_new(struct event_base *loop, bool may_rest, pacer_reader *read, void *context)
{
	struct pacer *pacer = g_new(struct pacer, 1);

	*pacer = (struct pacer){loop,
				may_rest,
				read,
				context,
				g_ptr_array_new_with_free_func((GDestroyNotify)event_free),
				evtimer_new(loop, pacer_on_rested, pacer)};
	return pacer;
}

void pacer_watch(struct pacer *pacer, int fd)
{
	struct event *event =
		event_new(pacer->loop, fd, EV_READ | EV_PERSIST, pacer_on_readable, pacer);

	event_add(event, NULL);
	g_ptr_array_add(pacer->events, event);
}

bool pacer_is_resting(const struct pacer *pacer)
{
	return evtimer_pending(pacer->rested, NULL);
}

void pacer_free(struct pacer *pacer)
{
	g_ptr_array_unref(pacer->events);
	event_free(pacer->rested);
	g_free(pacer);
}
