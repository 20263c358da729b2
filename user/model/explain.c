#include "model/explain.h"

#include <glib.h>
#include <string.h>

void explain_rank(struct ranking *ranking, struct ranked item)
{
	struct ranked *at = ranking->items;

	if (!item.ns)
		return;
	while (at < &ranking->items[RANKING_SIZE - 1] && strcmp(at->name, item.name) != 0)
		at++;
	if (!strcmp(at->name, item.name)) {
		item.ns += at->ns;
		explanation_merge_task(&item.task, at->task);
	} else if (item.ns <= at->ns) {
		return;
	}
	for (; at > ranking->items && at[-1].ns < item.ns; at--)
		*at = at[-1];
	*at = item;
}

static void explain_merge_ranking(struct ranking *into, const struct ranking *from)
{
	for (int i = 0; i < RANKING_SIZE; i++)
		explain_rank(into, from->items[i]);
}

void explain_merge(struct explanation *into, const struct explanation *from)
{
	into->pauses += from->pauses;
	for (int i = 0; i < ACTIVITIES; i++)
		into->ns[i] += from->ns[i];
	into->fault_io_ns += from->fault_io_ns;
	into->cpu_ns += from->cpu_ns;
	into->switches += from->switches;
	into->minor_faults += from->minor_faults;
	into->major_faults += from->major_faults;
	into->threads = MAX(into->threads, from->threads);
	if (from->quota_ns) {
		into->quota_ns = from->quota_ns;
		into->period_ns = from->period_ns;
	}
	explain_merge_ranking(&into->syscalls, &from->syscalls);
	explain_merge_ranking(&into->competitors, &from->competitors);
	explain_merge_ranking(&into->late_threads, &from->late_threads);
}

u64 explain_blocked_ns(const struct explanation *explanation)
{
	u64 ns = 0;

	for (int i = ACTIVITY_FIRST_BLOCKED; i < ACTIVITIES; i++)
		ns += explanation->ns[i];
	return ns;
}

u64 explain_wall_ns(const struct explanation *explanation)
{
	return explanation->ns[ACTIVITY_RUNNING] + explanation->ns[ACTIVITY_WAITING] +
	       explanation->ns[ACTIVITY_THROTTLED] + explain_blocked_ns(explanation);
}

const char *explain_activity_name(enum activity activity)
{
	static const char *const names[ACTIVITIES] = {
		"running", "waiting", "throttled", "disk", "fault", "reclaim", "syscall", "signal",
	};

	return names[activity];
}
