#include "findings/evidence.h"

#include <math.h>
#include <string.h>

#include "findings/adviser.h"
#include "findings/explain_text.h"
#include "model/culprit.h"

#define COSTLY_WAITING 0.05   /* of the time, paused or stalled */
#define COSTLY_CPU 0.1	      /* of one CPU */
#define COSTLY_CPU_SHARE 0.15 /* of the process's */
#define BUSY_HOST 4 /* how much longer than its CPU time a pause may still be its own work */
#define VERY_LATE_NS (10 * NS_PER_MS)
#define PLACE_COLUMNS 80
#define COSTLY_WAIT_NS (100 * NS_PER_MS) /* of 1 request in 100 */
#define CROWDED 2.5			 /* more than the collector's own threads make it */
#define MOST_STRETCH 100
#define SATURATED 0.7 /* of the time, on a CPU or waiting for one */
/* Of the time, for GC after a change: a quarter of what is costly. */
#define AIM_WAITING (COSTLY_WAITING / 4)
#define AIM_CPU (COSTLY_CPU / 4)
#define MOST_GROWTH 4 /* times, once that is more than a gigabyte */
#define GIGABYTE (1024 * MEGABYTE)
#define USABLE_MEMORY 0.9
#define LEAST_GROWTH 1.5

REGISTERED(adviser);

static const struct adviser *evidence_adviser(const char *runtime)
{
	static const struct adviser none;

	registry_for_each(adviser, adviser)
		if (!strcmp(adviser->runtime, runtime) || !g_strcmp0(adviser->alias, runtime))
			return adviser;
	return &none;
}

/* Workers that share a cgroup would all take the advice, so each has its part of the room. */
static u64 evidence_room(const struct vitals *vitals, double processes)
{
	const double used = (double)MAX(vitals->cgroup_used, vitals->rss);
	const double in_cgroup = fmax(0, (double)vitals->memory_limit * USABLE_MEMORY - used) *
				 (double)vitals->rss / fmax(used, 1);
	const double on_host = (double)vitals->host_available / 2 / fmax(processes, 1);

	if (!vitals->memory_limit)
		return (u64)on_host;
	return (u64)(vitals->host_available ? fmin(in_cgroup, on_host) : in_cgroup);
}

/* How many times longer the collector's work took for want of a CPU. */
static double evidence_stretch(const struct figures *figures)
{
	const u64 *explained = figures->explanation ? figures->explanation->ns : NULL;

	if (explained && !figures->gc_queued_ns)
		return 1 + (double)explained[ACTIVITY_WAITING] /
				   (double)MAX(explained[ACTIVITY_RUNNING], 1);
	return 1 + (double)figures->gc_queued_ns / (double)MAX(figures->gc_cpu_ns, 1);
}

static struct lateness evidence_lateness(const struct figures *figures)
{
	struct lateness late = {0};
	struct stats waits = {0};

	array_for_each(struct span, pause, figures->spans->children)
		array_for_each(struct span, phase, pause->children)
			if (pause->type == SPAN_PAUSE && !strcmp(phase->name, STOPPING_NAME))
				stats_merge(&waits, &phase->stats);
	for (u32 i = 0; i < waits.length; i++) {
		if (stats_bucket_ns(&waits, i) < VERY_LATE_NS * evidence_stretch(figures))
			continue;
		late.count += waits.counts[i];
		late.sum_ns += (u64)stats_bucket_ns(&waits, i) * waits.counts[i];
	}
	late.stops = waits.count;
	late.sum_ns = MIN(late.sum_ns, waits.sum_ns);
	late.max_ns = waits.max_ns;
	stats_clear(&waits);
	return late;
}

static bool evidence_is_costly(const struct cost *cost)
{
	return cost->paused_share + cost->stalled_share >= COSTLY_WAITING ||
	       (cost_severity(cost) >= COSTLY_CPU && cost->gc_cpu_share >= COSTLY_CPU_SHARE);
}

/* Whether it always wants a CPU. It then loses as much to GC on a busy host as on an idle one. */
static bool evidence_is_saturated(const struct evidence *evidence)
{
	return (double)evidence->cost.process_cpu_ns * evidence_stretch(evidence->figures) >=
	       (double)evidence->cost.observed_ns * SATURATED;
}

static struct cost evidence_own_cost(const struct evidence *evidence)
{
	const struct figures *figures = evidence->figures;
	const double stretch = fmin(evidence_stretch(figures), MOST_STRETCH);
	const double slack = figures->gc_queued_ns ? fmin(1.5 * stretch, BUSY_HOST) : BUSY_HOST;
	struct cost own = evidence->cost;
	u64 blocked_ns = 0, unblocked_ns;

	for (int i = ACTIVITY_FIRST_BLOCKED; figures->explanation && i < ACTIVITIES; i++)
		blocked_ns += explain_text_imposed_ns(figures->explanation, i);
	own.paused_ns -= MIN(own.paused_ns, MAX(blocked_ns, evidence->lateness.sum_ns));
	unblocked_ns = own.paused_ns;
	if (own.has_gc_cpu)
		own.paused_ns = (u64)fmin((double)unblocked_ns, slack * (double)own.gc_cpu_ns);
	cost_set_shares(&own);
	if (stretch < CROWDED || !evidence_is_saturated(evidence))
		return own;
	own.paused_ns =
		MAX(own.paused_ns, MIN(unblocked_ns, (u64)(stretch * (double)own.gc_cpu_ns)));
	if (!evidence_is_costly(&own)) {
		own.gc_cpu_ns = (u64)(stretch * (double)own.gc_cpu_ns);
		own.process_cpu_ns = (u64)(stretch * (double)own.process_cpu_ns);
	}
	cost_set_shares(&own);
	return own;
}

static bool evidence_is_costly_alone(const struct evidence *evidence, struct cost own)
{
	const double idle_ns =
		(double)evidence->cost.paused_ns / evidence_stretch(evidence->figures);

	if (!evidence_is_saturated(evidence))
		own.paused_ns = MIN(own.paused_ns, (u64)idle_ns);
	cost_set_shares(&own);
	return evidence_is_costly(&own);
}

struct evidence evidence_of(const struct process *process, const struct figures *figures)
{
	const char *version = process->description + strcspn(process->description, "0123456789");
	const struct cost cost = cost_of(figures);
	struct evidence evidence = {
		.process = process,
		.figures = figures,
		.vitals = &process->vitals,
		.adviser = evidence_adviser(process->runtime),
		.cost = cost,
		.is_felt = evidence_is_costly(&cost) || cost.wait_ns[WAIT_P99] >= COSTLY_WAIT_NS,
		.lateness = evidence_lateness(figures),
		.seconds = (double)cost.observed_ns / NS_PER_SECOND,
		.live = live_heap_of(process),
		.room = evidence_room(&process->vitals,
				      process->exited
					      ? 1
					      : (double)cost.observed_ns /
							(double)MAX(process->total.observed_ns, 1)),
	};
	const struct cost own = evidence_own_cost(&evidence);
	char *end;

	evidence.severity = cost_severity(&own);
	evidence.is_costly = evidence_is_costly(&own);
	evidence.is_costly_alone = evidence_is_costly_alone(&evidence, own);
	evidence.is_felt |= evidence.is_costly;
	evidence.major = g_ascii_strtoull(version, &end, 10);
	evidence.minor = *end == '.' ? g_ascii_strtoull(end + 1, NULL, 10) : 0;
	return evidence;
}

static bool evidence_matches(const char *const patterns[ADVISER_CAUSES], const char *name)
{
	for (int i = 0; i < ADVISER_CAUSES && patterns[i]; i++)
		if (g_pattern_match_simple(patterns[i], name))
			return true;
	return false;
}

static struct cycles evidence_sum(const struct evidence *evidence,
				  const char *const patterns[ADVISER_CAUSES])
{
	g_autoptr(GPtrArray) entries = figures_entries(evidence->figures, TABLE_CYCLES);
	struct cycles cycles = {0};
	u64 all_ns = 0, causeless_ns = 0;
	bool has_cause = false;

	array_for_each(struct entry, entry, entries) {
		all_ns += entry->cycles.sum_ns;
		causeless_ns += strchr(entry->name, '(') ? 0 : entry->cycles.sum_ns;
		if (evidence_matches(patterns, entry->name)) {
			cycles.count += entry->cycles.count;
			cycles.sum_ns += entry->cycles.sum_ns;
			has_cause |= strchr(entry->name, '(') != NULL;
		}
	}
	/* A cycle with no cause, as G1's concurrent ones, follows from those that have one. */
	cycles.part =
		fmin(1, (double)cycles.sum_ns / (double)MAX(all_ns - has_cause * causeless_ns, 1));
	return cycles;
}

struct cycles evidence_cycles(const struct evidence *evidence, const char *pattern)
{
	return evidence_sum(evidence, (const char *[ADVISER_CAUSES]){pattern});
}

struct cycles evidence_cycles_of(const struct evidence *evidence, enum finding_kind kind)
{
	return evidence_sum(evidence, evidence->adviser->kinds[kind].causes);
}

static u64 evidence_sum_spans(const struct span *parent, const char *pattern)
{
	u64 ns = 0;

	array_for_each(struct span, span, parent->children)
		if (span->type != SPAN_OTHER_STOP)
			ns += g_pattern_match_simple(pattern, span->name)
				      ? span->stats.sum_ns
				      : evidence_sum_spans(span, pattern);
	return ns;
}

u64 evidence_span_ns(const struct evidence *evidence, const char *pattern)
{
	return evidence_sum_spans(evidence->figures->spans, pattern);
}

double evidence_span_part(const struct evidence *evidence, const char *pattern)
{
	return (double)evidence_span_ns(evidence, pattern) /
	       (double)MAX(evidence_span_ns(evidence, "*"), 1);
}

static const struct entry *evidence_find_count(const struct evidence *evidence, const char *name)
{
	GHashTable *counts = evidence->figures->tables[TABLE_COUNTS];

	return counts ? g_hash_table_lookup(counts, name) : NULL;
}

u64 evidence_count(const struct evidence *evidence, const char *name)
{
	const struct entry *entry = evidence_find_count(evidence, name);

	return entry ? entry->count : 0;
}

bool evidence_has_count(const struct evidence *evidence, const char *name)
{
	return evidence_find_count(evidence, name);
}

double evidence_live_slope(const struct evidence *evidence)
{
	struct live_point points[LIVE_POINTS];
	const u32 count = live_points(evidence->process, points);

	if (count < 2 || points[count - 1].at_ns <= points[0].at_ns)
		return NAN;
	return ((double)points[count - 1].amount - (double)points[0].amount) * NS_PER_SECOND /
	       (double)(points[count - 1].at_ns - points[0].at_ns);
}

const struct origin *evidence_trigger(const struct evidence *evidence, enum finding_kind kind)
{
	g_autoptr(GPtrArray) triggers = origins_ranked(evidence->figures->origins, ORIGIN_TRIGGER);

	array_for_each(struct origin, trigger, triggers) {
		g_autofree char *name = g_strdup_printf("%s (%s)", trigger->name, trigger->cause);

		if (evidence_matches(evidence->adviser->kinds[kind].causes, name) ||
		    (kind == FINDING_EXPLICIT && trigger->is_explicit))
			return trigger;
	}
	return NULL;
}

const struct origin *evidence_late(const struct evidence *evidence)
{
	g_autoptr(GPtrArray) culprits = culprit_rank(evidence->figures->origins, ORIGIN_LATE);

	return culprits->len ? ((struct culprit *)culprits->pdata[0])->origin : NULL;
}

char *evidence_place(const struct origin *origin)
{
	return culprit_line(origin, PLACE_COLUMNS);
}

s64 evidence_setting(const struct evidence *evidence, const char *name, s64 otherwise)
{
	const struct setting *setting = vitals_find(evidence->vitals, name);

	return setting ? setting->value : otherwise;
}

double evidence_factor(const struct evidence *evidence)
{
	const struct cost *cost = &evidence->cost;
	const bool is_waiting = cost->paused_share + cost->stalled_share >= COSTLY_WAITING;
	const double share =
		fmax(evidence->severity, evidence_is_saturated(evidence) * cost->gc_cpu_share);
	/* Against the time that is left to the application, which will allocate more once it can.
	 */
	const double odds = share / fmax(1 - share, 0.01);

	return is_waiting ? CLAMP(odds / AIM_WAITING, 4, 16) : CLAMP(odds / AIM_CPU, 4, 32);
}

u64 evidence_fit(const struct evidence *evidence, u64 now, u64 wanted)
{
	/* What it may have but has not touched needs room too. */
	const u64 most = MIN(now, evidence->vitals->rss) + evidence->room;
	u64 step = MEGABYTE, size;

	wanted = MIN(wanted, MAX(MOST_GROWTH * now, now + GIGABYTE));
	while (step * 8 < MIN(wanted, most) && step < G_MAXUINT64 / 16)
		step *= 2;
	size = MIN((wanted + step - 1) / step, most / step) * step;
	return (double)size >= (double)now * LEAST_GROWTH ? size : 0;
}
