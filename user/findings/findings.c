#include "findings/findings.h"

#include <stdlib.h>

#include "base/units.h"
#include "findings/rules.h"

#define SHORTEST_WATCH_NS NS_PER_SECOND
#define WATCH_FOR_HEALTH_NS (5 * NS_PER_SECOND)

#define KIND(name) (1U << FINDING_##name)
/* What makes a heap look too small for its work. */
#define SIZING (KIND(SMALL_HEAP) | KIND(SMALL_YOUNG) | KIND(ALLOCATION_STALLS))

static const struct {
	const char *name;
	finding_rule *rule;
	u32 explains; /* later kinds that are only its symptoms, if it has most of their cost */
} kinds[FINDING_KINDS] = {
	[FINDING_CPU_LIMIT] = {"cpu_limit"},
	[FINDING_DIRECT_MEMORY] = {"direct_memory", NULL, KIND(EXPLICIT) | SIZING},
	[FINDING_EXPLICIT] = {"explicit_collections", rules_explicit, KIND(FUTILE) | SIZING},
	[FINDING_LATE_THREAD] = {"late_thread", NULL, SIZING},
	[FINDING_METASPACE] = {"metaspace", rules_metaspace, SIZING},
	[FINDING_LARGE_OBJECTS] = {"large_objects", rules_large_objects, SIZING},
	[FINDING_EXTERNAL_MEMORY] = {"external_memory", rules_external_memory,
				     KIND(FUTILE) | SIZING},
	[FINDING_FINALIZERS] = {"finalizers", NULL, SIZING},
	[FINDING_LEAK] = {"leak", rules_leak, KIND(FUTILE) | SIZING},
	[FINDING_HEAP_AT_LIMIT] = {"heap_at_limit", rules_heap_at_limit, KIND(FUTILE) | SIZING},
	[FINDING_FUTILE] = {"futile_collections"},
	[FINDING_ALLOCATION_STALLS] = {"allocation_stalls", NULL, SIZING},
	[FINDING_SMALL_YOUNG] = {"small_young_space"},
	[FINDING_SMALL_HEAP] = {"small_heap"},
	[FINDING_BLOCKED_CALL] = {"blocked_call"},
	[FINDING_BLOCKED_DISK] = {"blocked_disk"},
	[FINDING_PAGING] = {"paging"},
	[FINDING_STOPPED] = {"stopped"},
	[FINDING_CPU_CONTENTION] = {"cpu_contention"},
	[FINDING_OFF_CPU] = {"off_cpu"},
	[FINDING_UNEXPLAINED] = {"unexplained"},
};

static void findings_release(struct finding *finding)
{
	g_string_free(finding->summary, true);
	g_string_free(finding->advice, true);
}

static struct finding findings_blank(enum finding_kind kind)
{
	return (struct finding){kind, g_string_new(NULL), g_string_new(NULL)};
}

static bool findings_is_symptom(const struct findings *findings, const struct finding *finding)
{
	double explained = 0;

	for (u32 i = 0; i < findings->count; i++)
		if (kinds[findings->items[i].kind].explains & 1U << finding->kind)
			explained += findings->items[i].cost;
	return explained > finding->cost / 2;
}

static void findings_try(struct findings *findings, const struct evidence *evidence,
			 enum finding_kind kind)
{
	finding_rule *shared = kinds[kind].rule, *own = evidence->adviser->kinds[kind].rule;
	struct finding finding;

	if (!shared && !own)
		return;
	finding = findings_blank(kind);
	if ((!shared || shared(evidence, &finding)) && (!own || own(evidence, &finding)) &&
	    !findings_is_symptom(findings, &finding))
		findings->items[findings->count++] = finding;
	else
		findings_release(&finding);
}

static int findings_compare(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost)
				  : (int)a->kind - (int)b->kind;
}

struct findings *findings_of(const struct process *process, const struct figures *figures)
{
	const struct evidence evidence = evidence_of(process, figures);
	struct findings *findings = g_new0(struct findings, 1);

	for (int kind = 0; kind < FINDING_KINDS; kind++)
		if (evidence.cost.observed_ns >= SHORTEST_WATCH_NS)
			findings_try(findings, &evidence, kind);
	if (!findings->count && evidence.is_costly &&
	    evidence.cost.observed_ns >= SHORTEST_WATCH_NS) {
		struct finding *finding = &findings->items[findings->count++];

		*finding = findings_blank(FINDING_UNEXPLAINED);
		finding->cost = evidence.severity;
		finding_say(finding, "GC takes %s of the time, and no known cause fits.",
			    units_percent(evidence.severity, 1).text);
		finding_advise(finding, "Allocate less.");
	}
	qsort(findings->items, findings->count, sizeof(*findings->items), findings_compare);
	if (findings->count) {
		findings->verdict = VERDICT_FINDINGS;
	} else if (evidence.cost.observed_ns < WATCH_FOR_HEALTH_NS) {
		findings->all_clear =
			g_strdup("Too short a watch to tell whether GC is a problem.");
	} else {
		findings->verdict = VERDICT_HEALTHY;
		findings->all_clear =
			g_strdup_printf("GC is not the problem: it takes %s of the time.",
					units_percent(evidence.severity, 1).text);
	}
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
