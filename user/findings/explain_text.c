#include "findings/explain_text.h"

#include <glib.h>
#include <string.h>

#include "base/units.h"

#define OWN_WORK "The pauses are the collector's own work."
#define WORTH_LISTING 0.01 /* of the wall time */
#define WORTH_NAMING 0.2   /* of one activity */
#define ALL 0.99
#define ONE_TASK 0.9 /* of the time of all that have its name */
#define BLAMED 0.3
#define HARMLESS 0.2
#define MOST 0.6

static bool explain_text_has(u64 part_ns, u64 whole_ns, double share)
{
	return part_ns && (double)part_ns >= (double)whole_ns * share;
}

static struct quantity explain_text_share(u64 part_ns, u64 whole_ns)
{
	return units_percent((double)MIN(part_ns, whole_ns), (double)whole_ns);
}

/* Whether more than one process or thread of that name took a fair part of the time. */
static bool explain_text_is_several(const struct ranked *item)
{
	return item->task.id && !explain_text_has(item->task.ns, item->ns, ONE_TASK);
}

/* The time of a name's one process or thread, or of all of them if they are several. */
static u64 explain_text_named_ns(const struct ranked *item)
{
	return item->task.id && !explain_text_is_several(item) ? item->task.ns : item->ns;
}

static void explain_text_append_waiting(GString *out, const struct ranked *first, u64 ns)
{
	g_string_append(out, "waiting for a CPU");
	if (!explain_text_has(first->ns, ns, WORTH_NAMING))
		return;
	g_string_append_printf(out, " (%s taken by ",
			       explain_text_share(explain_text_named_ns(first), ns).text);
	if (explain_text_is_several(first))
		g_string_append_printf(out, "several %s processes, such as PID %u)", first->name,
				       (u32)first->task.id);
	else if (first->task.id)
		g_string_append_printf(out, "%s, PID %u)", first->name, (u32)first->task.id);
	else
		g_string_append_printf(out, "%s)", first->name);
}

static void explain_text_append_syscalls(GString *out, const struct ranked *first, u64 ns)
{
	if (explain_text_has(first->ns, ns, ALL))
		g_string_append_printf(out, "blocked in %s()", first->name);
	else if (explain_text_has(first->ns, ns, WORTH_NAMING))
		g_string_append_printf(out, "blocked in system calls (%s in %s())",
				       explain_text_share(first->ns, ns).text, first->name);
	else
		g_string_append(out, "blocked in system calls");
}

/*
 * That a fault blocked does not make it major. The kernel counts it as minor when it waits for the
 * mmap lock, for writeback or for a read that was begun ahead of it, and a uprobe's trap as
 * neither.
 */
static void explain_text_append_faults(GString *out, const struct explanation *explanation)
{
	u64 io_ns = explanation->fault_io_ns, ns = explanation->ns[ACTIVITY_FAULT];

	g_string_append_printf(out, "blocked in %spage faults",
			       explanation->major_faults ? "" : "minor ");
	if (explain_text_has(io_ns, ns, ALL))
		g_string_append(out, " on disk I/O or swap");
	else if (explain_text_has(io_ns, ns, WORTH_NAMING))
		g_string_append_printf(out, " or other traps (%s on disk I/O or swap)",
				       explain_text_share(io_ns, ns).text);
	else
		g_string_append(out, " or other traps");
}

static void explain_text_append_activity(GString *out, const struct explanation *explanation,
					 enum activity activity)
{
	static const char *const phrases[ACTIVITIES] = {
		[ACTIVITY_RUNNING] = "running",
		[ACTIVITY_THROTTLED] = "throttled by the cgroup's CPU limit",
		[ACTIVITY_DISK] = "blocked on disk I/O",
		[ACTIVITY_RECLAIM] = "blocked in memory reclaim or compaction",
		[ACTIVITY_SIGNAL] = "stopped by a signal or the freezer",
	};
	u64 ns = explanation->ns[activity];

	if (activity == ACTIVITY_WAITING)
		explain_text_append_waiting(out, explanation->competitors.items, ns);
	else if (activity == ACTIVITY_SYSCALL)
		explain_text_append_syscalls(out, explanation->syscalls.items, ns);
	else if (activity == ACTIVITY_FAULT)
		explain_text_append_faults(out, explanation);
	else
		g_string_append(out, phrases[activity]);
}

/* `lead_in` goes between the share of pause time and the rest. */
static void explain_text_append_late(GString *out, const struct explanation *explanation,
				     const char *lead_in)
{
	const struct ranked *first = explanation->late_threads.items;

	g_string_append_printf(
		out, "%s %s waiting for %s \"%s\" to reach the safepoint",
		explain_text_share(explain_text_named_ns(first), explain_wall_ns(explanation)).text,
		lead_in, explain_text_is_several(first) ? "several threads named" : "thread",
		first->name);
}

char *explain_text_split(const struct explanation *explanation)
{
	double least = (double)explain_wall_ns(explanation) * WORTH_LISTING;
	GString *out = g_string_new(NULL);
	bool listed[ACTIVITIES] = {false};

	for (;;) {
		int next = -1;

		for (int i = 0; i < ACTIVITIES; i++)
			if (!listed[i] && (double)explanation->ns[i] > least &&
			    (next < 0 || explanation->ns[i] > explanation->ns[next]))
				next = i;
		if (next < 0)
			break;
		listed[next] = true;
		g_string_append_printf(out, "%s%s ", out->len ? ", " : "",
				       units_duration((double)explanation->ns[next]).text);
		explain_text_append_activity(out, explanation, next);
	}
	if ((double)explanation->late_threads.items[0].ns > least)
		explain_text_append_late(g_string_append(out, "; "), explanation, "of all this");
	return g_string_free(out, false);
}

char *explain_text_effort(const struct explanation *explanation)
{
	return g_strdup_printf("CPU %s (%.1fx parallel), %s, faults %s minor, %s major",
			       units_duration((double)explanation->cpu_ns).text,
			       (double)explanation->cpu_ns /
				       (double)MAX(explain_wall_ns(explanation), 1),
			       units_counted(explanation->switches, "switch", "switches").text,
			       units_count(explanation->minor_faults).text,
			       units_count(explanation->major_faults).text);
}

char *explain_text_blame(const struct explanation *explanation, enum activity activity)
{
	GString *out = g_string_new(units_percent((double)explanation->ns[activity],
						  (double)explain_wall_ns(explanation))
					    .text);

	if (activity != ACTIVITY_THROTTLED) {
		g_string_append(out, " of pause time was spent ");
		explain_text_append_activity(out, explanation, activity);
	} else {
		g_string_append(out, " of pause time was CPU throttling");
		if (explanation->period_ns)
			g_string_append_printf(
				out, ": the limit is %.3g CPU and the collector ran %u thread%s",
				(double)explanation->quota_ns / (double)explanation->period_ns,
				explanation->threads, explanation->threads == 1 ? "" : "s");
	}
	return g_string_free(g_string_append_c(out, '.'), false);
}

/*
 * The collector's threads waking and waiting for one another is a normal part of a pause, unless it
 * takes most of a long one and no late thread accounts for it.
 */
u64 explain_text_imposed_ns(const struct explanation *explanation, enum activity activity)
{
	u64 ns = explanation->ns[activity], own_ns = 0;

	if (activity == ACTIVITY_WAITING) {
		own_ns = ns;
		for (int i = 0; i < RANKING_SIZE; i++)
			if (strcmp(explanation->competitors.items[i].name, OWN_THREADS) != 0)
				own_ns -= MIN(own_ns, explanation->competitors.items[i].ns);
	}
	for (int i = 0; activity == ACTIVITY_SYSCALL && i < RANKING_SIZE; i++)
		if (!strcmp(explanation->syscalls.items[i].name, "futex"))
			own_ns = MIN(ns, explanation->syscalls.items[i].ns);
	if (explanation->late_threads.items[0].ns < own_ns / 2 &&
	    (double)own_ns > (double)explain_wall_ns(explanation) * MOST &&
	    own_ns > explanation->pauses * NS_PER_MS)
		return ns;
	return ns - own_ns;
}

char *explain_text_sentence(const struct explanation *explanation)
{
	double wall = (double)explain_wall_ns(explanation);
	double late = (double)explanation->late_threads.items[0].ns;
	enum activity worst = ACTIVITY_WAITING;
	u64 worst_ns = 0, imposed_ns = 0;

	if (!wall)
		return NULL;
	for (int i = ACTIVITY_WAITING; i < ACTIVITIES; i++) {
		u64 ns = explain_text_imposed_ns(explanation, i);

		imposed_ns += ns;
		if (ns > worst_ns) {
			worst = i;
			worst_ns = ns;
		}
	}
	/* A thread that was late because it was held up is not the cause. */
	if ((double)worst_ns >= MAX(wall * BLAMED, late / 2))
		return explain_text_blame(explanation, worst);
	if (late >= wall * BLAMED) {
		GString *out = g_string_new(NULL);

		explain_text_append_late(out, explanation, "of pause time was spent");
		return g_string_free(g_string_append_c(out, '.'), false);
	}
	if ((double)imposed_ns <= wall * HARMLESS)
		return g_strdup(OWN_WORK);
	return NULL;
}

char *explain_text_culprit(const struct explanation *explanation)
{
	char *sentence = explanation ? explain_text_sentence(explanation) : NULL;

	if (!g_strcmp0(sentence, OWN_WORK))
		g_clear_pointer(&sentence, g_free);
	return sentence;
}
