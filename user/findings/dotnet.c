/* Advice for .NET. Its variables take sizes in hexadecimal. */
#include <inttypes.h>

#include "base/units.h"
#include "findings/adviser.h"
#include "findings/young.h"

#define LIMIT_FACTOR 3 /* of the live heap */
#define COPY_NS 2
#define WORKSTATION_YOUNG (128 * MEGABYTE) /* the runtime cuts a larger size to half a segment */
#define SERVER_YOUNG (512 * MEGABYTE)
#define LARGE_OBJECT 85000
#define SMALLEST_OBJECT 24
#define MANY_FINALIZABLE 0.1 /* of what survives, were each of the smallest size */
#define ADAPTS_FROM 9	     /* the version in which the server collector varies its heaps */

static void dotnet_name_thread(const struct evidence *evidence, struct finding *finding)
{
	const struct origin *trigger = evidence_trigger(evidence, finding->kind);

	if (trigger && *trigger->thread)
		finding_say(finding, "The costliest thread is \"%s\".", trigger->thread);
}

static bool dotnet_explicit(const struct evidence *evidence, struct finding *finding)
{
	dotnet_name_thread(evidence, finding);
	finding_advise_only(finding, "Remove its call of GC.Collect().");
	/* Both have this cause. */
	if (evidence_cycles(evidence, "* (induced, not forced)").part * 2 >
	    evidence_cycles_of(evidence, FINDING_EXPLICIT).part)
		finding_advise(finding, "If it has none, the cause is GC.AddMemoryPressure(): "
					"reuse the objects that own native memory.");
	return true;
}

static bool dotnet_large_objects(const struct evidence *evidence, struct finding *finding)
{
	dotnet_name_thread(evidence, finding);
	finding_advise_only(
		finding,
		"Rent arrays of %s bytes or more (GCLOHThreshold) from ArrayPool<T>.Shared, or "
		"split them.",
		units_count(MAX(evidence_setting(evidence, "GCLOHThreshold", 0), LARGE_OBJECT))
			.text);
	return true;
}

static bool dotnet_finalizers(const struct evidence *evidence, struct finding *finding)
{
	const double finalizable = (double)evidence_count(evidence, "finalizable");
	const double survived = (double)evidence_count(evidence, "survived bytes");
	const double part = evidence_cycles(evidence, "generation * (small allocation)").part;

	if (!evidence->is_costly || part < MOSTLY ||
	    finalizable * SMALLEST_OBJECT <= survived * MANY_FINALIZABLE)
		return false;
	finding->cost = evidence->severity * part;
	finding_say(finding,
		    "%s objects a second are left to their finalizers. Each survives a collection, "
		    "with all that it holds.",
		    units_rough(finalizable / evidence->seconds).text);
	finding_advise(finding, "Dispose of them, and call GC.SuppressFinalize() in Dispose().");
	return true;
}

static bool dotnet_heap_at_limit(const struct evidence *evidence, struct finding *finding)
{
	const u64 now = evidence->vitals->heap_limit;
	const u64 size = evidence_fit(evidence, now, LIMIT_FACTOR * evidence->live.amount);

	if (size)
		finding_advise_only(finding,
				    "Try `DOTNET_GCHeapHardLimit=%#lx`, which is %s, or hold less.",
				    size, units_bytes((double)size).text);
	return true;
}

/* The most that it can have. */
static u32 dotnet_heaps(const struct evidence *evidence)
{
	const struct vitals *vitals = evidence->vitals;
	const u32 cpus =
		MIN(vitals->cpus,
		    vitals->millicpu_limit ? (vitals->millicpu_limit - 1) / 1000 + 1 : G_MAXUINT16);

	if (!evidence_setting(evidence, "gcServer", false))
		return 1;
	return evidence->major >= ADAPTS_FROM
		       ? cpus
		       : (u32)CLAMP(evidence_setting(evidence, "GCHeapCount", cpus), 0,
				    G_MAXUINT16);
}

static bool dotnet_small_young(const struct evidence *evidence, struct finding *finding)
{
	const struct cycles cycles = evidence_cycles(evidence, "generation * (small allocation)");
	const u64 blocking = evidence_cycles(evidence, "generation *").count;
	const u64 passed = evidence_count(evidence, "young bytes"), now = passed / MAX(blocking, 1);
	const double survival =
		(double)evidence_count(evidence, "survived bytes") / (double)MAX(passed, 1);
	const u64 largest =
		evidence_setting(evidence, "gcServer", false) ? SERVER_YOUNG : WORKSTATION_YOUNG;
	const u64 limit = evidence->vitals->heap_limit,
		  size = young_size_to_try(evidence, &(struct young){now, largest, 1, COPY_NS,
								     (double)passed, survival});
	const u32 heaps = dotnet_heaps(evidence);

	if (!evidence->is_costly || cycles.part < MOSTLY || !size || !heaps ||
	    (limit && evidence->live.amount + 2 * size > limit))
		return false;
	finding->cost = evidence->severity * cycles.part;
	finding_say(finding,
		    "Generation 0 fills its %s %s times a second, and each collection keeps %s.",
		    units_bytes((double)now).text,
		    units_rough((double)cycles.count / evidence->seconds).text,
		    units_bytes(survival * (double)now).text);
	finding_advise(finding, "Try `DOTNET_GCgen0size=%#" PRIx64, size / heaps);
	if (evidence_setting(evidence, "GCGen0MaxBudget", 0))
		finding_advise(finding, "DOTNET_GCGen0MaxBudget=%#" PRIx64, size / heaps);
	if (heaps > 1 && evidence->major >= ADAPTS_FROM)
		finding_advise(finding, "DOTNET_GCDynamicAdaptationMode=0");
	g_string_append_printf(finding->advice, "`, which makes it %s.",
			       units_bytes((double)size).text);
	return true;
}

static const struct adviser dotnet = {
	"dotnet",
	{
		[FINDING_EXPLICIT] = {{"* (induced*"}, dotnet_explicit},
		[FINDING_LARGE_OBJECTS] = {{"* (large allocation)"}, dotnet_large_objects},
		[FINDING_FINALIZERS] = {.rule = dotnet_finalizers},
		[FINDING_LEAK] = {.advice = "Compare two files from dotnet-gcdump."},
		[FINDING_HEAP_AT_LIMIT] = {.rule = dotnet_heap_at_limit},
		[FINDING_SMALL_YOUNG] = {.rule = dotnet_small_young},
	},
};
ADVISER(dotnet);
