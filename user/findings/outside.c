/* The rules for pauses that something other than the collector's work made long. */
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "findings/explain_text.h"
#include "findings/rules.h"

#define BLAMED 0.3 /* of pause time */
#define LONG_PAUSE_NS (100 * NS_PER_MS)
#define MANY_LATE 0.25 /* of the stops */
#define THROTTLED 0.02
#define FAR_LONGER 3 /* wall time against CPU time */

static double outside_share(const struct evidence *evidence, u64 ns)
{
	return fmin(1, (double)ns / (double)MAX(evidence->cost.observed_ns, 1));
}

bool rules_open_pause(const struct evidence *evidence, struct finding *finding)
{
	const struct process *process = evidence->process;
	const struct open_pause *open = &process->open_pause;
	const struct quantity length = units_duration((double)open->ns);

	if (!open->ns)
		return false;
	finding->cost = outside_share(evidence, open->ns);
	if (process->exited)
		finding_say(finding, "PID %u %s %s into a pause", process->pid,
			    process->was_oom_killed ? "was killed for memory" : "exited",
			    length.text);
	else
		finding_say(finding, "PID %u has been in one pause for %s or more", process->pid,
			    length.text);
	if (strcmp(open->name, UNKNOWN_NAME) != 0)
		g_string_append_printf(finding->summary, ": %s", open->name);
	g_string_append_c(finding->summary, '.');
	finding_advise(finding,
		       process->exited
			       ? "Look for a failed health check, a hung finalizer or paging."
			       : "Look for paging, or take a native stack of each thread.");
	return true;
}

/* A thread that was late because it was held up is not the cause. */
static bool outside_is_blamed(const struct explanation *explanation, enum activity activity)
{
	const u64 ns = explain_text_imposed_ns(explanation, activity);

	return ns && (double)ns >= (double)explain_wall_ns(explanation) * BLAMED &&
	       ns >= explanation->late_threads.items[0].ns / 2;
}

/* It shows in all the pauses together, or in the longest. */
static bool outside_blame(const struct evidence *evidence, struct finding *finding,
			  enum activity activity)
{
	const struct explanation *all = evidence->figures->explanation, *blamed = all;
	const struct pause *longest = evidence->figures->longest[0];
	g_autofree char *sentence = NULL;

	if (!all)
		return false;
	finding->cost = outside_share(evidence, explain_text_imposed_ns(all, activity));
	if (finding->cost < WORTH_REMOVING || !outside_is_blamed(all, activity)) {
		if (!longest || !longest->explanation.pauses ||
		    longest->duration_ns < LONG_PAUSE_NS ||
		    !outside_is_blamed(&longest->explanation, activity))
			return false;
		finding_say(finding, "In the longest pause, of %s,",
			    units_duration((double)longest->duration_ns).text);
		blamed = &longest->explanation;
	}
	sentence = explain_text_blame(blamed, activity);
	finding_say(finding, "%s", sentence);
	return true;
}

bool rules_blocked_call(const struct evidence *evidence, struct finding *finding)
{
	if (!outside_blame(evidence, finding, ACTIVITY_SYSCALL))
		return false;
	if (rules_is_log_blocked(evidence))
		finding_advise(finding,
			       "Send the GC log where writes do not block, or turn it off.");
	else
		finding_advise(finding, "Move that call out of finalizers and GC callbacks.");
	return true;
}

bool rules_is_log_blocked(const struct evidence *evidence)
{
	return strstr(evidence->figures->explanation->syscalls.items[0].name, "write");
}

bool rules_blocked_disk(const struct evidence *evidence, struct finding *finding)
{
	finding_advise(finding, "Put the files that a pause writes, such as the GC log, on a tmpfs "
				"or an idle disk.");
	return outside_blame(evidence, finding, ACTIVITY_DISK);
}

bool rules_paging(const struct evidence *evidence, struct finding *finding)
{
	const struct explanation *all = evidence->figures->explanation;
	const bool is_reclaim = all && all->ns[ACTIVITY_RECLAIM] > all->ns[ACTIVITY_FAULT];

	if (!outside_blame(evidence, finding, is_reclaim ? ACTIVITY_RECLAIM : ACTIVITY_FAULT))
		return false;
	if (is_reclaim || all->fault_io_ns > all->ns[ACTIVITY_FAULT] / 2)
		finding_advise(finding,
			       "Keep the heap in memory: give the process more of it, or a "
			       "smaller heap, and no swap.");
	else
		finding_advise(finding,
			       "Look for a thread that maps and unmaps memory during pauses.");
	return true;
}

bool rules_stopped(const struct evidence *evidence, struct finding *finding)
{
	finding_advise(finding, "Find what stops it: a debugger, a profiler or a checkpoint.");
	return outside_blame(evidence, finding, ACTIVITY_SIGNAL);
}

/* Threads of the collector that wait for each other are not a busy host. */
bool rules_cpu_contention(const struct evidence *evidence, struct finding *finding)
{
	finding_advise(finding,
		       "Give it CPUs of its own or a higher CPU weight, or move the others.");
	return evidence->is_felt && outside_blame(evidence, finding, ACTIVITY_WAITING) &&
	       strcmp(evidence->figures->explanation->competitors.items[0].name, OWN_THREADS) != 0;
}

/* The time by which the pauses exceed all of the collector's CPU time. */
static u64 outside_idle_ns(const struct cost *cost)
{
	return cost->has_gc_cpu ? cost->paused_ns - MIN(cost->paused_ns, cost->gc_cpu_ns) : 0;
}

bool rules_off_cpu(const struct evidence *evidence, struct finding *finding)
{
	const struct cost *cost = &evidence->cost;

	finding->cost = outside_share(evidence, outside_idle_ns(cost));
	finding_say(finding, "Pauses took %s, but the collector used only %s of CPU.",
		    units_duration((double)cost->paused_ns).text,
		    units_duration((double)cost->gc_cpu_ns).text);
	if (evidence->figures->gc_queued_ns > outside_idle_ns(cost) / 2)
		finding_say(finding, "The host seems busy.");
	finding_advise(finding, "Run gcbpf with --explain to see what they waited for.");
	return !evidence->figures->explanation && evidence->is_felt && cost->has_gc_cpu &&
	       cost->paused_ns > FAR_LONGER * cost->gc_cpu_ns;
}

/* Of the throttled time, that which pauses met, or else the collector's share of it. */
static double outside_throttled_cost(const struct evidence *evidence)
{
	const struct figures *figures = evidence->figures;
	const u64 in_pauses_ns =
		figures->explanation ? figures->explanation->ns[ACTIVITY_THROTTLED]
				     : MIN(figures->throttled_ns, outside_idle_ns(&evidence->cost));

	return fmax(outside_share(evidence, in_pauses_ns),
		    outside_share(evidence, figures->throttled_ns) * evidence->cost.gc_cpu_share);
}

bool rules_cpu_limit(const struct evidence *evidence, struct finding *finding)
{
	const double throttled = outside_share(evidence, evidence->figures->throttled_ns);
	const double limit = evidence->vitals->millicpu_limit / 1000.0;
	const double wanted =
		fmin(ceil(limit * fmax(2, 1 / (1 - throttled))), evidence->vitals->cpus);

	if (!outside_blame(evidence, finding, ACTIVITY_THROTTLED)) {
		if (!limit || outside_throttled_cost(evidence) < THROTTLED)
			return false;
		finding_say(finding,
			    "The cgroup's limit of %.3g CPU throttled it for %s of the time.",
			    limit, units_percent(throttled, 1).text);
		if (evidence->cost.has_gc_cpu)
			finding_say(finding, "The collector used %s of its CPU.",
				    units_percent(evidence->cost.gc_cpu_share, 1).text);
	}
	finding->cost = outside_throttled_cost(evidence);
	if (wanted > limit)
		finding_advise(finding, "Raise the CPU limit to %g (now %.3g).", wanted, limit);
	else
		finding_advise(finding, "Raise the CPU limit.");
	return true;
}

static void outside_name_late(const struct evidence *evidence, struct finding *finding)
{
	const struct explanation *explanation = evidence->figures->explanation;
	const struct origin *late = evidence_late(evidence);
	g_autofree char *where = late && late->stack ? evidence_place(late) : NULL;

	if (where)
		finding_say(finding, "Thread \"%s\" was in %s.", late->thread, where);
	else if (late || (explanation && explanation->late_threads.items[0].ns))
		finding_say(finding, "It was \"%s\".",
			    late ? late->thread : explanation->late_threads.items[0].name);
}

/* A thread is also late while it has no CPU, which is not its code's fault. */
bool rules_late_thread(const struct evidence *evidence, struct finding *finding)
{
	const struct explanation *explanation = evidence->figures->explanation;
	const struct lateness *late = &evidence->lateness;
	const u64 held_ns =
		explanation ? explain_wall_ns(explanation) - explanation->ns[ACTIVITY_RUNNING]
			    : evidence->figures->throttled_ns;

	finding->cost = outside_share(evidence, late->sum_ns);
	if (finding->cost < WORTH_REMOVING || held_ns > late->sum_ns / 10 * 9 ||
	    (double)late->sum_ns < (double)evidence->cost.paused_ns * BLAMED ||
	    ((double)late->count < (double)late->stops * MANY_LATE &&
	     late->max_ns < 2 * LONG_PAUSE_NS))
		return false;
	finding_say(finding,
		    "%s of pause time was spent waiting for a thread to reach the safepoint, "
		    "for up to %s.",
		    units_percent((double)late->sum_ns, (double)evidence->cost.paused_ns).text,
		    units_duration((double)late->max_ns).text);
	outside_name_late(evidence, finding);
	finding_advise(finding,
		       "Do that work in smaller pieces, so that the thread can stop sooner.");
	return true;
}
