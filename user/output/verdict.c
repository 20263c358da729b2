#include "output/verdict.h"

#include <glib.h>
#include <string.h>

#include "base/units.h"

#define WORTH_LISTING 0.01 /* of the wall time */
#define BLAMED 0.3
#define HARMLESS 0.2
#define MOST 0.6

/* The first of a ranking, if it accounts for at least half of `ns`. */
static const char *verdict_leader(const struct ranking *ranking, u64 ns)
{
	return ranking->items[0].ns && ranking->items[0].ns >= ns / 2 ? ranking->items[0].name
								      : NULL;
}

static void verdict_append_activity(GString *out, const struct explanation *explanation,
				    enum activity activity)
{
	static const char *const phrases[ACTIVITIES] = {
		"running",
		"waiting for a CPU",
		"throttled by the cgroup's CPU limit",
		"blocked on disk I/O",
		"blocked on major page faults or swap",
		"blocked in memory reclaim or compaction",
		"blocked in system calls",
		"stopped by a signal or the freezer",
	};
	const char *call =
		verdict_leader(&explanation->syscalls, explanation->ns[ACTIVITY_SYSCALL]);
	const char *rival = verdict_leader(&explanation->rivals, explanation->ns[ACTIVITY_WAITING]);

	if (activity == ACTIVITY_SYSCALL && call)
		g_string_append_printf(out, "blocked in %s()", call);
	else
		g_string_append(out, phrases[activity]);
	if (activity == ACTIVITY_WAITING && rival)
		g_string_append_printf(out, " (taken by %s)", rival);
}

char *verdict_split(const struct explanation *explanation)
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
		verdict_append_activity(out, explanation, next);
	}
	if ((double)explanation->late_threads.items[0].ns > least)
		g_string_append_printf(out, "; last to the safepoint: \"%s\"",
				       explanation->late_threads.items[0].name);
	return g_string_free(out, false);
}

char *verdict_effort(const struct explanation *explanation)
{
	return g_strdup_printf("CPU %s (%.1fx parallel), %s, faults %s minor, %s major",
			       units_duration((double)explanation->cpu_ns).text,
			       (double)explanation->cpu_ns /
				       (double)MAX(explain_wall_ns(explanation), 1),
			       units_counted(explanation->switches, "switch", "switches").text,
			       units_count(explanation->minor_faults).text,
			       units_count(explanation->major_faults).text);
}

static char *verdict_blame(const struct explanation *explanation, enum activity activity)
{
	GString *out = g_string_new(units_percent((double)explanation->ns[activity],
						  (double)explain_wall_ns(explanation))
					    .text);

	if (activity != ACTIVITY_THROTTLED) {
		g_string_append(out, " of pause time was spent ");
		verdict_append_activity(out, explanation, activity);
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
 * The time in an activity that is not the collector's own doing. Its threads waking and waiting
 * for one another is a normal part of a pause, unless it takes most of a long one and no late
 * thread accounts for it.
 */
static u64 verdict_imposed_ns(const struct explanation *explanation, enum activity activity)
{
	u64 ns = explanation->ns[activity], own_ns = 0;

	if (activity == ACTIVITY_WAITING) {
		own_ns = ns;
		for (int i = 0; i < RANKING_SIZE; i++)
			if (strcmp(explanation->rivals.items[i].name, OWN_THREADS) != 0)
				own_ns -= MIN(own_ns, explanation->rivals.items[i].ns);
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

char *verdict_sentence(const struct explanation *explanation)
{
	double wall = (double)explain_wall_ns(explanation);
	double late = (double)explanation->late_threads.items[0].ns;
	enum activity worst = ACTIVITY_WAITING;
	u64 worst_ns = 0, imposed_ns = 0;

	if (!wall)
		return NULL;
	for (int i = ACTIVITY_WAITING; i < ACTIVITIES; i++) {
		u64 ns = verdict_imposed_ns(explanation, i);

		imposed_ns += ns;
		if (ns > worst_ns) {
			worst = i;
			worst_ns = ns;
		}
	}
	/* A thread that was late because it was held up is not the cause. */
	if ((double)worst_ns >= MAX(wall * BLAMED, late / 2))
		return verdict_blame(explanation, worst);
	if (late >= wall * BLAMED)
		return g_strdup_printf(
			"%s of pause time was spent waiting for thread \"%s\" to reach "
			"the safepoint.",
			units_percent(late, wall).text, explanation->late_threads.items[0].name);
	if ((double)imposed_ns <= wall * HARMLESS)
		return g_strdup("The pauses are the collector's own work.");
	return NULL;
}
