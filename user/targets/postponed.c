#include "targets/postponed.h"

#include "base/clock.h"
#include "targets/target.h"

#define DELAY_NS (250 * NS_PER_MS)

struct postponed {
	struct targets *targets;
	GHashTable *since_ns; /* by PID */
	struct event *due;
};

static gboolean postponed_consider(void *key, void *since_ns, void *targets)
{
	const u32 pid = GPOINTER_TO_UINT(key);

	if (!members_find(targets, pid) && procfs_is_running(pid))
		target_consider(targets, pid, GPOINTER_TO_SIZE(since_ns));
	return true;
}

static void postponed_on_due(evutil_socket_t fd, short what, void *context)
{
	struct postponed *postponed = context;

	(void)fd, (void)what;
	g_hash_table_foreach_remove(postponed->since_ns, postponed_consider, postponed->targets);
}

struct postponed *postponed_new(struct targets *targets)
{
	struct postponed *postponed = g_new(struct postponed, 1);

	*postponed =
		(struct postponed){targets, g_hash_table_new(NULL, NULL),
				   evtimer_new(targets->config.loop, postponed_on_due, postponed)};
	return postponed;
}

void postponed_free(struct postponed *postponed)
{
	g_hash_table_unref(postponed->since_ns);
	event_free(postponed->due);
	g_free(postponed);
}

void postponed_add(struct postponed *postponed, u32 pid, u64 time_ns)
{
	const struct timeval delay = clock_timeval(DELAY_NS);

	if (!g_hash_table_size(postponed->since_ns))
		event_add(postponed->due, &delay);
	if (!g_hash_table_contains(postponed->since_ns, GUINT_TO_POINTER(pid)))
		g_hash_table_insert(postponed->since_ns, GUINT_TO_POINTER(pid),
				    GSIZE_TO_POINTER(time_ns));
}
