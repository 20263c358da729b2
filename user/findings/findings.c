#include "findings/findings.h"

#include <math.h>
#include <stdlib.h>

#include "base/units.h"
#include "findings/rules.h"

/* Each is a little under a round -d. */
#define WATCH_FOR_RATES 0.9
#define WATCH_FOR_HEALTH 2.9
#define WATCH_WITH_FEW_CYCLES 9.5
#define FEW_CYCLES 3
#define THROTTLED 0.05
#define RISEN 1.2

#define KIND(name) (1U << FINDING_##name)
/* What makes a heap look too small for its work. */
#define SIZING (KIND(SMALL_HEAP) | KIND(SMALL_YOUNG) | KIND(ALLOCATION_STALLS))

enum {
	/* From --explain. One pause can show it. */
	OF_KERNEL = 1,
	/* It lengthens pauses whatever caused them, so it never outranks a fair cause. */
	AMPLIFIES = 2,
};

static const struct {
	const char *name;
	finding_rule *rule;
	u32 explains; /* later kinds that are only its symptoms, if it has most of their cost */
	u32 flags;
} kinds[FINDING_KINDS] = {
	[FINDING_OPEN_PAUSE] = {"open_pause", rules_open_pause},
	[FINDING_BLOCKED_CALL] = {"blocked_call", rules_blocked_call, .flags = OF_KERNEL},
	[FINDING_BLOCKED_DISK] = {"blocked_disk", rules_blocked_disk, .flags = OF_KERNEL},
	[FINDING_PAGING] = {"paging", rules_paging, SIZING, OF_KERNEL},
	[FINDING_STOPPED] = {"stopped", rules_stopped, .flags = OF_KERNEL},
	[FINDING_LATE_THREAD] = {"late_thread", rules_late_thread, SIZING | KIND(OFF_CPU)},
	[FINDING_DIRECT_MEMORY] = {"direct_memory", NULL, KIND(EXPLICIT) | SIZING},
	[FINDING_EXPLICIT] = {"explicit_collections", rules_explicit, KIND(FUTILE) | SIZING},
	[FINDING_METASPACE] = {"metaspace", rules_metaspace, SIZING},
	[FINDING_LARGE_OBJECTS] = {"large_objects", rules_large_objects, SIZING},
	[FINDING_EXTERNAL_MEMORY] = {"external_memory", rules_external_memory,
				     KIND(FUTILE) | SIZING},
	[FINDING_FINALIZERS] = {"finalizers", NULL, KIND(CYCLIC_GARBAGE) | SIZING},
	[FINDING_LEAK] = {"leak", rules_leak, KIND(FUTILE) | SIZING},
	[FINDING_HEAP_AT_LIMIT] = {"heap_at_limit", rules_heap_at_limit, KIND(FUTILE) | SIZING},
	[FINDING_FUTILE] = {"futile_collections", NULL, KIND(CYCLIC_GARBAGE) | SIZING},
	[FINDING_CYCLIC_GARBAGE] = {"cyclic_garbage"},
	[FINDING_CPU_LIMIT] = {"cpu_limit", rules_cpu_limit, SIZING | KIND(OFF_CPU), AMPLIFIES},
	[FINDING_ALLOCATION_STALLS] = {"allocation_stalls", NULL, SIZING},
	[FINDING_SMALL_YOUNG] = {"small_young_space", NULL, KIND(SMALL_HEAP)},
	[FINDING_SMALL_HEAP] = {"small_heap"},
	[FINDING_UNEXPLAINED] = {"unexplained", rules_unexplained},
	[FINDING_CPU_CONTENTION] = {"cpu_contention", rules_cpu_contention,
				    .flags = OF_KERNEL | AMPLIFIES},
	[FINDING_OFF_CPU] = {"off_cpu", rules_off_cpu, .flags = AMPLIFIES},
};

static void findings_release(struct finding *finding)
{
	if (!finding->summary)
		return;
	g_string_free(finding->summary, true);
	g_string_free(finding->advice, true);
}

static bool findings_is_symptom(const struct findings *findings, const struct finding *finding)
{
	double explained = 0;

	for (u32 i = 0; i < findings->count; i++)
		if (finding->kind == FINDING_UNEXPLAINED ||
		    kinds[findings->items[i].kind].explains & 1U << finding->kind)
			explained += findings->items[i].cost;
	return explained > finding->cost / 2;
}

static void findings_add(struct findings *findings, struct finding finding)
{
	double cause = 0;

	for (u32 i = 0; i < findings->count; i++)
		cause = fmax(cause, findings->items[i].cost);
	if (kinds[finding.kind].flags & AMPLIFIES && cause >= finding.cost / 4)
		finding.cost = fmin(finding.cost, cause);
	findings->items[findings->count++] = finding;
}

/* Most rules find nothing, so they all write in the texts of one `draft`. */
static void findings_try(struct findings *findings, const struct evidence *evidence,
			 enum finding_kind kind, const struct finding *draft)
{
	finding_rule *shared = evidence->adviser->kinds[kind].is_alone ? NULL : kinds[kind].rule;
	finding_rule *own = evidence->adviser->kinds[kind].rule;
	struct finding finding;

	if (!shared && !own)
		return;
	finding = (struct finding){kind, g_string_truncate(draft->summary, 0),
				   g_string_truncate(draft->advice, 0)};
	if ((shared && !shared(evidence, &finding)) || (own && !own(evidence, &finding)) ||
	    findings_is_symptom(findings, &finding))
		return;
	finding.summary = g_string_new(finding.summary->str);
	finding.advice = g_string_new(finding.advice->str);
	if (evidence->adviser->kinds[kind].advice)
		finding_advise(&finding, "%s", evidence->adviser->kinds[kind].advice);
	findings_add(findings, finding);
}

static int findings_compare(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost)
				  : (int)a->kind - (int)b->kind;
}

void findings_rank(struct findings *findings)
{
	qsort(findings->items, findings->count, sizeof(*findings->items), findings_compare);
	if (findings->count) {
		findings->verdict = VERDICT_FINDINGS;
		g_clear_pointer(&findings->all_clear, g_free);
	}
}

/* Of one process: many that were each seen for a moment say no more than one does. */
static double findings_watched(const struct evidence *evidence)
{
	const struct process *process = evidence->process;

	return process->exited ? evidence->seconds
			       : fmin(evidence->seconds,
				      (double)process->total.observed_ns / NS_PER_SECOND);
}

/* Promoted garbage and a leak raise the floor alike, until the old generation is collected. */
static bool findings_may_leak(const struct evidence *evidence)
{
	struct live_point points[LIVE_POINTS];
	const u32 count = live_points(evidence->process, points);

	return evidence->live.is_floor && !evidence->live.has_trend && count > 1 &&
	       (double)points[count - 1].amount > (double)points[0].amount * RISEN;
}

static char *findings_all_clear(const struct evidence *evidence)
{
	const struct cost *cost = &evidence->cost;
	const double throttled =
		(double)evidence->figures->throttled_ns / (double)cost->observed_ns;
	GString *line = g_string_new("GC is not the problem: ");

	if (!cost->paused_ns && !cost->stalled_ns && !figures_cycles(evidence->figures))
		g_string_append(line, "nothing was collected");
	else
		g_string_append_printf(
			line, "it pauses or stalls for %s of the time",
			units_percent(cost->paused_share + cost->stalled_share, 1).text);
	if (cost->gc_cpu_ns)
		g_string_append_printf(
			line, ", on %s of a CPU",
			units_percent((double)cost->gc_cpu_ns, (double)cost->observed_ns).text);
	if (findings_may_leak(evidence))
		g_string_append(line, ". Its heap is filling; watch for longer to rule out a leak");
	if (throttled >= THROTTLED)
		g_string_append_printf(line, ". But its CPU limit stops it for %s of the time",
				       units_percent(fmin(throttled, 1), 1).text);
	return g_string_free(g_string_append_c(line, '.'), false);
}

static void findings_conclude(struct findings *findings, const struct evidence *evidence)
{
	const struct figures *figures = evidence->figures;
	const bool has_few =
		figures_cycles(figures) < FEW_CYCLES && !figures->longest[FEW_CYCLES - 1];

	if (figures_are_unreliable(figures)) {
		findings->all_clear =
			g_strdup("These figures cannot tell whether GC is a problem.");
	} else if (findings_watched(evidence) <
		   (has_few ? WATCH_WITH_FEW_CYCLES : WATCH_FOR_HEALTH)) {
		findings->all_clear =
			g_strdup("Too short a watch to tell whether GC is a problem.");
	} else if (!evidence->process->tells_pauses && !evidence->cost.has_gc_cpu) {
		findings->all_clear = g_strdup("This runtime does not tell what GC costs it.");
	} else if (evidence->process->was_oom_killed) {
		findings->all_clear =
			g_strdup("GC cost it little, but it needs more memory than it had.");
	} else {
		findings->verdict = VERDICT_HEALTHY;
		findings->all_clear = findings_all_clear(evidence);
	}
}

struct findings *findings_of(const struct process *process, const struct figures *figures)
{
	struct evidence evidence = evidence_of(process, figures);
	const bool has_rates = findings_watched(&evidence) >= WATCH_FOR_RATES;
	struct findings *findings = g_new0(struct findings, 1);
	struct finding draft = {.summary = g_string_new(NULL), .advice = g_string_new(NULL)};

	for (int kind = 0; kind < FINDING_KINDS && !figures_are_unreliable(figures); kind++) {
		if (kinds[kind].flags & OF_KERNEL && !figures->explanation)
			findings->unjudged |= evidence.is_felt << kind;
		else if (has_rates || kinds[kind].flags & OF_KERNEL)
			findings_try(findings, &evidence, kind, &draft);
	}
	if (!evidence.live.has_trend)
		findings->unjudged |= KIND(LEAK);
	/* Pauses that are rare but long, or partly idle, are not health either. */
	if (!findings->count && has_rates && evidence.is_felt && !figures_are_unreliable(figures)) {
		evidence.is_costly_alone = true;
		findings_try(findings, &evidence, FINDING_UNEXPLAINED, &draft);
	}
	findings_release(&draft);
	findings_rank(findings);
	if (!findings->count)
		findings_conclude(findings, &evidence);
	return findings;
}

void findings_free(struct findings *findings)
{
	for (u32 i = 0; i < findings->count; i++)
		findings_release(&findings->items[i]);
	g_free(findings->all_clear);
	g_free(findings);
}

const struct finding *findings_find(const struct findings *findings, enum finding_kind kind)
{
	for (u32 i = 0; i < findings->count; i++)
		if (findings->items[i].kind == kind)
			return &findings->items[i];
	return NULL;
}

const char *findings_kind_name(enum finding_kind kind)
{
	return kinds[kind].name;
}
