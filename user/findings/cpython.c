/*
 * Advice for CPython. Counts of references free most objects, and the collector only looks for
 * cycles. It starts when `threshold0` more containers have been made than freed, so what it finds
 * among those tells whether looking is worth the time.
 */
#include <string.h>

#include "base/units.h"
#include "findings/adviser.h"

#define LITTLE 0.1		  /* of the objects, freed */
#define SLOW_OBJECT_NS 3000	  /* of CPU; the search itself takes 20 to 300 */
#define EMPTY_COLLECTION_NS 50000 /* at most, with the probes */
#define LEAST_THRESHOLD 50000
#define MOST_THRESHOLD 1000000
#define THRESHOLD_FACTOR 10
#define OBJECT_BYTES 1024 /* to allow for each object of garbage that waits, with what it holds */

struct harvest {
	struct cycles automatic, full;
	double freed, made; /* objects; the second is the least that started those collections */
};

static bool cpython_is_generational(const struct evidence *evidence)
{
	return !strcmp(evidence->vitals->collector, "generational");
}

static struct harvest cpython_harvest(const struct evidence *evidence)
{
	const struct cycles automatic = evidence_cycles(evidence, "generation ?");

	return (struct harvest){
		automatic,
		cpython_is_generational(evidence) ? evidence_cycles(evidence, "generation 2")
						  : automatic,
		.freed = (double)evidence_count(evidence, "collected"),
		.made = (double)automatic.count *
			(double)evidence_setting(evidence, "threshold0", 0),
	};
}

static bool cpython_can_judge(const struct evidence *evidence, const struct harvest *harvest)
{
	return evidence->is_felt && harvest->made > 0 && evidence_has_count(evidence, "collected");
}

static bool cpython_explicit(const struct evidence *evidence, struct finding *finding)
{
	if (evidence_setting(evidence, "gc.isenabled", true) &&
	    evidence_setting(evidence, "threshold0", 1))
		finding_advise_only(finding, "Remove that call of gc.collect(). Automatic "
					     "collections free the same cycles.");
	else
		finding_advise_only(finding,
				    "Automatic collections are off, so nothing else frees cycles. "
				    "Turn them on before you remove that call of gc.collect().");
	return true;
}

/* 0 if there is no room for the garbage that would wait. */
static s64 cpython_threshold_to_try(const struct evidence *evidence)
{
	const s64 now = evidence_setting(evidence, "threshold0", 0);
	const s64 wanted = MAX(MIN(now, MOST_THRESHOLD) * THRESHOLD_FACTOR, LEAST_THRESHOLD);
	const s64 fits =
		MIN((s64)MIN(evidence->room / OBJECT_BYTES, MOST_THRESHOLD), wanted) / 1000 * 1000;

	return fits / 4 >= now ? fits : 0;
}

static bool cpython_futile(const struct evidence *evidence, struct finding *finding)
{
	const struct harvest harvest = cpython_harvest(evidence);
	const double examined =
		MAX(harvest.made, (double)harvest.full.count * (double)evidence->live.amount);
	const s64 threshold = cpython_threshold_to_try(evidence);
	GString *summary = finding->summary;

	if (!cpython_can_judge(evidence, &harvest) || harvest.full.part < MOSTLY ||
	    harvest.freed > examined * LITTLE)
		return false;
	finding->cost = evidence->severity * harvest.automatic.part;
	finding_say(
		finding, "%s took %s of GC time",
		cpython_is_generational(evidence)
			? units_counted(harvest.full.count, "full collection", "full collections")
				  .text
			: units_counted(harvest.full.count, "collection", "collections").text,
		units_percent(harvest.full.part, 1).text);
	/* An interpreter's last collections come after it has freed the heap. */
	if (evidence->live.is_known && !evidence->process->exited)
		g_string_append_printf(summary, " to search %s live objects",
				       units_rough((double)evidence->live.amount).text);
	g_string_append_printf(summary, ", and %s objects were freed.",
			       units_rough(harvest.freed).text);
	if (threshold && harvest.freed <= harvest.made * LITTLE)
		finding_advise(finding,
			       "Once the program has loaded its data, call `gc.freeze()` and "
			       "`gc.set_threshold(%ld)` (now %ld).",
			       threshold, evidence_setting(evidence, "threshold0", 0));
	else
		finding_advise(finding,
			       "Once the program has loaded its data, call `gc.freeze()`.");
	return true;
}

static bool cpython_small_young(const struct evidence *evidence, struct finding *finding)
{
	const struct harvest harvest = cpython_harvest(evidence);
	const double part = harvest.automatic.part - harvest.full.part;
	const s64 threshold = cpython_threshold_to_try(evidence);

	if (!evidence->is_costly || !cpython_can_judge(evidence, &harvest) || !threshold ||
	    part < MOSTLY || harvest.freed > harvest.made * LITTLE)
		return false;
	finding->cost = evidence->severity * harvest.automatic.part;
	finding_say(finding,
		    "Young collections ran %s times a second, and freed %s of the new objects.",
		    units_rough((double)(harvest.automatic.count - harvest.full.count) /
				evidence->seconds)
			    .text,
		    units_percent(harvest.freed, harvest.made).text);
	finding_advise(finding, "Try `gc.set_threshold(%ld)` (now %ld).", threshold,
		       evidence_setting(evidence, "threshold0", 0));
	return true;
}

/* What a finalizer frees is not counted as collected, so only the time shows it. */
static bool cpython_finalizers(const struct evidence *evidence, struct finding *finding)
{
	const struct harvest harvest = cpython_harvest(evidence);
	const double part = harvest.automatic.part - harvest.full.part;
	const double each_ns = ((double)evidence->cost.gc_cpu_ns * part -
				(double)harvest.automatic.count * EMPTY_COLLECTION_NS) /
			       MAX(MAX(harvest.freed, harvest.made), 1);

	if (!evidence->is_costly || !harvest.made || part < MOSTLY || each_ns < SLOW_OBJECT_NS)
		return false;
	finding->cost = evidence->severity * part;
	finding_say(finding,
		    "Young collections take %s for each new object, far more than a search for "
		    "cycles needs. "
		    "Finalizers run in them, or the objects are very large containers.",
		    units_duration(each_ns).text);
	finding_advise(finding, "Close objects that have __del__ or weakref.finalize explicitly, "
				"and keep them out of cycles.");
	return true;
}

/* No threshold helps with real garbage, whose cost goes by its amount. */
static bool cpython_cyclic_garbage(const struct evidence *evidence, struct finding *finding)
{
	const struct harvest harvest = cpython_harvest(evidence);

	if (!evidence->is_costly || !cpython_can_judge(evidence, &harvest) ||
	    harvest.automatic.part < MOSTLY || harvest.freed <= harvest.made * LITTLE)
		return false;
	finding->cost = evidence->severity * harvest.automatic.part;
	finding_say(
		finding,
		"%s objects a second are left in cycles of references, for the collector to free.",
		units_rough(harvest.freed / evidence->seconds).text);
	finding_advise(finding, "Break the cycles, or use weak references. With "
				"gc.set_debug(gc.DEBUG_SAVEALL), gc.garbage lists them.");
	return true;
}

static bool cpython_leak(const struct evidence *evidence, struct finding *finding)
{
	const struct harvest harvest = cpython_harvest(evidence);

	finding_advise(finding, "Compare two snapshots of tracemalloc.");
	if (cpython_can_judge(evidence, &harvest) && harvest.freed <= harvest.made * LITTLE)
		finding_advise(finding, "If it is loading data, call gc.disable() before, and "
					"gc.freeze() and gc.enable() after.");
	return true;
}

static const struct adviser cpython = {
	"cpython",
	{
		[FINDING_EXPLICIT] = {{"* (gc.collect())", "* (PyGC_Collect())"}, cpython_explicit},
		[FINDING_FINALIZERS] = {.rule = cpython_finalizers},
		[FINDING_LEAK] = {.rule = cpython_leak},
		[FINDING_FUTILE] = {.rule = cpython_futile},
		[FINDING_CYCLIC_GARBAGE] = {.rule = cpython_cyclic_garbage},
		[FINDING_SMALL_YOUNG] = {.rule = cpython_small_young},
	},
};
ADVISER(cpython);
