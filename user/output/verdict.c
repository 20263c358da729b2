#include "output/verdict.h"

#include <glib.h>

#include "base/units.h"

#define WORTH_LISTING 0.01 /* of the wall time */
#define BLAMED 0.3
#define HEALTHY 0.8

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
	return g_strdup_printf(
		"%s of CPU (%.1fx parallel), %s context switches, %s minor and %s major faults",
		units_duration((double)explanation->cpu_ns).text,
		(double)explanation->cpu_ns / (double)MAX(explain_wall_ns(explanation), 1),
		units_count(explanation->switches).text,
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

char *verdict_sentence(const struct explanation *explanation)
{
	double wall = (double)explain_wall_ns(explanation);
	double late = (double)explanation->late_threads.items[0].ns;
	enum activity worst = ACTIVITY_WAITING;

	if (!wall)
		return NULL;
	for (int i = ACTIVITY_WAITING; i < ACTIVITIES; i++)
		if (explanation->ns[i] > explanation->ns[worst])
			worst = i;
	/* A thread that was late because it was held up is not the cause. */
	if ((double)explanation->ns[worst] >= MAX(wall * BLAMED, late / 2))
		return verdict_blame(explanation, worst);
	if (late >= wall * BLAMED)
		return g_strdup_printf(
			"%s of pause time was spent waiting for thread \"%s\" to reach "
			"the safepoint.",
			units_percent(late, wall).text, explanation->late_threads.items[0].name);
	if ((double)explanation->ns[ACTIVITY_RUNNING] >= wall * HEALTHY)
		return g_strdup("The pauses are the collector's own work.");
	return NULL;
}
