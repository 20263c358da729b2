#include "findings/rules.h"

#include "base/units.h"

#define FEWEST_CYCLES 2
#define FAIR_PART 0.25	 /* of the time of all cycles */
#define NEARLY_FULL 0.75 /* of the heap's limit */
#define LEAST_GROWTH 0.2 /* of the live heap, while it was watched */

static bool rules_by_cause(const struct evidence *evidence, struct finding *finding,
			   const char *cause)
{
	const struct cycles cycles = evidence_cycles_of(evidence, finding->kind);

	finding->cost = evidence->severity * cycles.part;
	if (cycles.count < FEWEST_CYCLES || cycles.part < FAIR_PART ||
	    finding->cost < WORTH_REMOVING)
		return false;
	finding_say(finding, "%s started %s, %s of GC time.", cause,
		    units_counted(cycles.count, "collection", "collections").text,
		    units_percent(cycles.part, 1).text);
	finding_name_caller(finding, evidence_trigger(evidence, finding->kind));
	return true;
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

static struct quantity rules_amount(const struct live_heap *live, double amount)
{
	struct quantity objects;

	g_snprintf(objects.text, sizeof(objects.text), "%s objects", units_rough(amount).text);
	return live->is_objects ? objects : units_bytes(amount);
}

bool rules_leak(const struct evidence *evidence, struct finding *finding)
{
	const struct live_heap *live = &evidence->live;
	const double grown = live->growth_per_second * (double)live->seen_ns / NS_PER_SECOND;

	if (grown <= (double)live->amount * LEAST_GROWTH)
		return false;
	finding->cost = evidence->severity;
	finding_say(finding, "The live heap grew by %s/s over %s, to %s.",
		    rules_amount(live, live->growth_per_second).text,
		    units_duration((double)live->seen_ns).text,
		    rules_amount(live, (double)live->amount).text);
	finding_advise(finding, "Unless a cache is still filling, take a heap profile.");
	return true;
}

bool rules_heap_at_limit(const struct evidence *evidence, struct finding *finding)
{
	const struct vitals *vitals = evidence->vitals;
	const double live = evidence->live.is_objects ? 0 : (double)evidence->live.amount;

	if (!evidence->is_costly || !vitals->heap_limit ||
	    live < (double)vitals->heap_limit * NEARLY_FULL)
		return false;
	finding->cost = evidence->severity;
	finding_say(finding, "The live heap of %s fills %s of its limit of %s (%s).",
		    units_bytes(live).text, units_percent(live, (double)vitals->heap_limit).text,
		    units_bytes((double)vitals->heap_limit).text, vitals->limit_setting);
	finding_advise(finding, "Hold less, or give the process more memory and raise that limit.");
	return true;
}
