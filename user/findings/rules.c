#include "findings/rules.h"

#include <math.h>

#include "base/units.h"

#define FAIR_PART 0.1		   /* of the time of all cycles */
#define NEARLY_FULL 0.75	   /* of the heap's limit */
#define LEAST_BYTES (4 * MEGABYTE) /* that a leak has added while it was watched */
#define LEAST_OBJECTS 20000
#define FAST_GROWTH 0.2 /* of the live heap, in that time */
#define SOON_SECONDS (4 * 3600)

bool rules_by_cycles(const struct evidence *evidence, struct finding *finding, const char *cause,
		     struct cycles cycles)
{
	finding->cost = evidence->severity * cycles.part;
	/* One alone is chance, unless it is felt. */
	if (cycles.count < (evidence->is_felt ? 1 : 2) || cycles.part < FAIR_PART ||
	    finding->cost < WORTH_REMOVING)
		return false;
	finding_say(finding, "%s started %s, %s of GC time.", cause,
		    units_counted(cycles.count, "collection", "collections").text,
		    units_percent(cycles.part, 1).text);
	finding_name_caller(finding, evidence_trigger(evidence, finding->kind));
	return true;
}

static bool rules_by_cause(const struct evidence *evidence, struct finding *finding,
			   const char *cause)
{
	return rules_by_cycles(evidence, finding, cause,
			       evidence_cycles_of(evidence, finding->kind));
}

bool rules_explicit(const struct evidence *evidence, struct finding *finding)
{
	finding_advise(finding, "Remove the call.");
	return rules_by_cause(evidence, finding, "Explicit calls");
}

bool rules_metaspace(const struct evidence *evidence, struct finding *finding)
{
	finding_advise(finding, "Stop defining classes as the program runs.");
	return rules_by_cause(evidence, finding, "Defining classes");
}

bool rules_large_objects(const struct evidence *evidence, struct finding *finding)
{
	finding_advise(finding, "Reuse these arrays, or split them.");
	return evidence->is_costly && rules_by_cause(evidence, finding, "Large objects");
}

bool rules_external_memory(const struct evidence *evidence, struct finding *finding)
{
	finding_advise(finding, "Reuse these buffers.");
	return evidence->is_costly && rules_by_cause(evidence, finding, "Memory outside the heap");
}

static double rules_fullness(const struct evidence *evidence)
{
	return evidence->live.is_objects || !evidence->vitals->heap_limit
		       ? 0
		       : (double)evidence->live.amount / (double)evidence->vitals->heap_limit;
}

/* Until the nearer of the runtime's limit and the cgroup's, whose name is given; or INFINITY. */
static double rules_seconds_left(const struct evidence *evidence, const char **limit)
{
	const struct vitals *vitals = evidence->vitals;
	const struct live_heap *live = &evidence->live;
	const double in_heap =
		vitals->heap_limit ? (double)vitals->heap_limit - (double)live->amount : INFINITY;
	const double in_cgroup = vitals->memory_limit
					 ? (double)vitals->memory_limit - (double)vitals->rss
					 : INFINITY;

	*limit = in_cgroup < in_heap ? "the cgroup's limit" : vitals->limit_setting;
	return live->is_objects ? INFINITY
				: fmax(0, fmin(in_heap, in_cgroup)) / live->growth_per_second;
}

bool rules_leak(const struct evidence *evidence, struct finding *finding)
{
	const struct live_heap *live = &evidence->live;
	const double grown = live->growth_per_second * (double)live->seen_ns / NS_PER_SECOND;
	const double part = grown / (double)MAX(live->amount, 1);
	const char *limit;
	double seconds_left;

	if (grown < (live->is_objects ? LEAST_OBJECTS : LEAST_BYTES))
		return false;
	seconds_left = rules_seconds_left(evidence, &limit);
	if (part < FAST_GROWTH && seconds_left > SOON_SECONDS)
		return false;
	/* What a leak costs is mostly still to come. */
	finding->cost = evidence->severity *
			(rules_fullness(evidence) >= NEARLY_FULL ? 1 : fmin(1, 3 * part));
	finding_say(finding, "The live heap grew by %s/s over %s, to %s.",
		    live_quantity(live, live->growth_per_second).text,
		    units_duration((double)live->seen_ns).text,
		    live_quantity(live, (double)live->amount).text);
	if (isfinite(seconds_left))
		finding_say(finding, "At that pace it reaches %s in %s.",
			    *limit ? limit : "its limit",
			    units_duration(seconds_left * NS_PER_SECOND).text);
	finding_advise(finding,
		       "Unless a cache is still filling, this is a leak: take a heap profile.");
	return true;
}

bool rules_heap_at_limit(const struct evidence *evidence, struct finding *finding)
{
	const struct vitals *vitals = evidence->vitals;

	if (!evidence->is_costly || rules_fullness(evidence) < NEARLY_FULL)
		return false;
	finding->cost = evidence->severity;
	finding_say(finding, "The live heap of %s%s is %s of its limit of %s (%s).",
		    evidence->live.is_floor ? "up to " : "",
		    units_bytes((double)evidence->live.amount).text,
		    units_percent(rules_fullness(evidence), 1).text,
		    units_bytes((double)vitals->heap_limit).text, vitals->limit_setting);
	finding_advise_more_memory(evidence, finding, vitals->limit_setting);
	return true;
}

bool rules_unexplained(const struct evidence *evidence, struct finding *finding)
{
	const struct pause *longest = evidence->figures->longest[0];

	if (!evidence->is_costly_alone)
		return false;
	finding->cost = evidence->severity;
	finding_say(finding, "GC takes %s of the time%s%s, and no known cause fits.",
		    units_percent(cost_severity(&evidence->cost), 1).text,
		    longest ? ", in pauses of up to " : "",
		    longest ? units_duration((double)longest->duration_ns).text : "");
	finding_advise(finding, "Allocate or hold less. -v has every phase and cause%s.",
		       evidence->figures->explanation ? ""
						      : ", and --explain what pauses wait for");
	return true;
}
