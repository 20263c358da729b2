/* Advice for HotSpot. */
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "findings/rules.h"

#define MANY_REFERENCES 0.15 /* of pause time, or of the allocations that started collections */
#define SOME_REFERENCES 0.03 /* of pause time */
#define MOST_REGION (32 * MEGABYTE) /* that every version allows */
#define FEWEST_REGIONS 16
#define REGIONS_BY_DEFAULT 2048
#define USUAL_METASPACE (21 * MEGABYTE)
#define LEAST_YOUNG (96.0 * MEGABYTE)
#define LEAST_METASPACE (256 * MEGABYTE)
#define LONG_YOUNG_PAUSE_NS (100 * NS_PER_MS) /* a larger young space would make it longer */
#define DEFAULT_PAUSE_GOAL_MS 200
#define OVERHEAD 1.1 /* the collector's own tables, with the heap */

static bool hotspot_uses(const struct evidence *evidence, const char *pattern)
{
	return g_pattern_match_simple(pattern, evidence->vitals->collector);
}

static u64 hotspot_fit(const struct evidence *evidence, double wanted)
{
	struct evidence less = *evidence;

	less.room = (u64)((double)evidence->room / OVERHEAD);
	return evidence_fit(&less, evidence->vitals->heap_limit, (u64)wanted);
}

/* A heap grows from -Xms only as far as its collector sees fit, so both are raised. */
static void hotspot_advise_heap(const struct evidence *evidence, struct finding *finding,
				double wanted)
{
	const unsigned long long size = hotspot_fit(evidence, wanted) / MEGABYTE;

	if (size)
		finding_advise_only(finding, "Try `-Xmx%llum` `-Xms%llum` (now %s), or hold less.",
				    size, size,
				    units_bytes((double)evidence->vitals->heap_limit).text);
	else
		finding_advise_more_memory(evidence, finding, "-Xmx");
}

/* What is free is multiplied. Serial and Parallel keep a third of the heap for the young space. */
static double hotspot_heap_wanted(const struct evidence *evidence)
{
	const double limit = (double)evidence->vitals->heap_limit;
	const double live = fmin((double)evidence->live.amount, limit);

	return fmax(3 * live, live + (limit - live) * evidence_factor(evidence));
}

/* Without a marking or a full collection, the floor of the heap is mostly garbage. */
static bool hotspot_heap_at_limit(const struct evidence *evidence, struct finding *finding)
{
	hotspot_advise_heap(evidence, finding, hotspot_heap_wanted(evidence));
	return evidence_cycles(evidence, "full*").count ||
	       evidence_cycles(evidence, "concurrent*").count;
}

static void hotspot_say_fullness(const struct evidence *evidence, struct finding *finding)
{
	if (evidence->live.is_known)
		finding_say(finding, "The live heap is %s%s of %s.",
			    evidence->live.is_floor ? "up to " : "",
			    units_bytes((double)evidence->live.amount).text,
			    units_bytes((double)evidence->vitals->heap_limit).text);
}

/* ZGC makes a thread wait for memory, and Shenandoah finishes its cycle in a pause. */
static bool hotspot_allocation_stalls(const struct evidence *evidence, struct finding *finding)
{
	const u64 stalled_ns = evidence_span_ns(evidence, "Allocation Stall");
	const u64 ns = stalled_ns + evidence_span_ns(evidence, "degenerated");
	const double share = (double)ns / (double)evidence->cost.observed_ns;

	if (share < WORTH_REMOVING || !evidence->vitals->heap_limit)
		return false;
	finding->cost = fmax(share, evidence->severity);
	finding_say(finding, "The program allocates faster than %s frees: %s for %s.",
		    evidence->vitals->collector,
		    stalled_ns ? "its threads stalled" : "degenerated cycles paused it",
		    units_duration((double)ns).text);
	hotspot_say_fullness(evidence, finding);
	hotspot_advise_heap(evidence, finding, hotspot_heap_wanted(evidence));
	return true;
}

/* Collections of the whole heap that only its filling up asked for. */
static bool hotspot_small_heap(const struct evidence *evidence, struct finding *finding)
{
	const struct cycles cycles = evidence_cycles_of(evidence, FINDING_SMALL_HEAP);
	const u64 young = evidence_setting(evidence, "-Xmn", 0);

	if (!evidence->is_costly || cycles.part < MOSTLY || cycles.count < 2 ||
	    !evidence->vitals->heap_limit)
		return false;
	finding->cost = evidence->severity * cycles.part;
	finding_say(finding, "The heap keeps filling, which started %s, %s of GC time.",
		    units_counted(cycles.count, "collection", "collections").text,
		    units_percent(cycles.part, 1).text);
	hotspot_say_fullness(evidence, finding);
	hotspot_advise_heap(evidence, finding, hotspot_heap_wanted(evidence) + (double)young);
	return true;
}

/* G1 sizes its young space for its pause goal, unless it is told a size. */
static void hotspot_advise_g1_young(const struct evidence *evidence, struct finding *finding,
				    double young)
{
	const long long goal_ms =
		evidence_setting(evidence, "MaxGCPauseMillis", DEFAULT_PAUSE_GOAL_MS);
	const double wanted = 2 * (young + (double)evidence->live.amount);
	const u64 limit = evidence->vitals->heap_limit,
		  least = evidence_setting(evidence, "-Xms", 0);
	const u64 size = evidence_fit(evidence, least, (u64)fmin(wanted, (double)limit));

	if (wanted > 1.5 * (double)limit)
		hotspot_advise_heap(evidence, finding, wanted);
	else if (size)
		finding_advise(finding, "Try `-Xms%llum` (now %s).", MIN(size, limit) / MEGABYTE,
			       units_bytes((double)least).text);
	if (goal_ms < DEFAULT_PAUSE_GOAL_MS)
		finding_advise(
			finding, "%s `-XX:MaxGCPauseMillis=%d` (now %lld), which keeps it small.",
			finding->advice->len ? "Also try" : "Try", DEFAULT_PAUSE_GOAL_MS, goal_ms);
}

/* The old space keeps half of the heap or twice what lives in it, if it has that now. */
static void hotspot_advise_young(const struct evidence *evidence, struct finding *finding,
				 double now, double wanted)
{
	const double limit = (double)evidence->vitals->heap_limit;
	const double old = fmin(limit - now, fmax(2 * (double)evidence->live.amount, limit / 2));
	const double fitting = (double)evidence_fit(evidence, (u64)now, (u64)wanted);
	const double larger =
		old + fitting > limit
			? (double)hotspot_fit(evidence, fmax(old + fitting, 1.5 * limit))
			: 0;
	const double heap = fmax(larger, limit), young = fmin(fitting, heap - old);

	if (young < 2.5 * now || young < MEGABYTE) {
		finding_advise_more_memory(evidence, finding, "-Xmx and -Xmn");
		return;
	}
	finding_advise(finding, "Try `-Xmn%.0fm` (now about %s)", floor(young / MEGABYTE),
		       units_bytes(now).text);
	if (larger)
		finding_advise(finding, "with `-Xmx%.0fm` `-Xms%.0fm` (now %s)", heap / MEGABYTE,
			       heap / MEGABYTE, units_bytes(limit).text);
	else if ((double)evidence_setting(evidence, "-Xms", 0) <
		 young * OVERHEAD) /* or it is cut down */
		finding_advise(finding, "with `-Xms%.0fm`",
			       floor(fmin(heap, young + (double)evidence->live.amount + young / 4) /
				     MEGABYTE));
	g_string_append_c(finding->advice, '.');
}

static bool hotspot_small_young(const struct evidence *evidence, struct finding *finding)
{
	const struct cycles cycles = evidence_cycles_of(evidence, FINDING_SMALL_YOUNG);
	const u64 told =
		evidence_setting(evidence, "-Xmn", evidence_setting(evidence, "MaxNewSize", 0));
	const double freed = (double)evidence->figures->reclaimed_bytes /
			     (double)MAX(figures_cycles(evidence->figures), 1);
	const double now =
		fmin(told ? (double)told : freed * 1.25, (double)evidence->vitals->heap_limit);
	const double wanted = fmax(now * evidence_factor(evidence), LEAST_YOUNG);

	if (!evidence->is_costly || cycles.part < MOSTLY ||
	    (double)cycles.count < evidence->seconds || !now ||
	    cycles.sum_ns > cycles.count * LONG_YOUNG_PAUSE_NS)
		return false;
	finding->cost = evidence->severity * cycles.part;
	finding_say(finding,
		    "The young space fills %s times a second. Each collection frees only %s, and "
		    "spends %s on what survives.",
		    units_rough((double)cycles.count / evidence->seconds).text,
		    units_bytes(freed).text,
		    units_duration((double)cycles.sum_ns / (double)cycles.count).text);
	if (hotspot_uses(evidence, "G1") && !told)
		hotspot_advise_g1_young(evidence, finding, wanted);
	else
		hotspot_advise_young(evidence, finding, now, wanted);
	return finding->advice->len;
}

/* The triggers with a call that matches. */
struct callers {
	const struct origin *costliest;
	struct origin_sums sums;
	double part; /* of all triggers, by their number */
};

static bool hotspot_calls(const struct origin *origin, const char *pattern)
{
	for (u32 i = 0; origin->stack && i < origin->stack->depth; i++)
		if (g_pattern_match_simple(pattern, origin->stack->calls[i].function))
			return true;
	return false;
}

static struct callers hotspot_callers(const struct evidence *evidence, const char *pattern)
{
	g_autoptr(GPtrArray) triggers = origins_ranked(evidence->figures->origins, ORIGIN_TRIGGER);
	struct callers callers = {0};
	u64 all = 0;

	array_for_each(struct origin, trigger, triggers) {
		all += trigger->sums.count;
		if (!hotspot_calls(trigger, pattern))
			continue;
		callers.costliest = callers.costliest ? callers.costliest : trigger;
		origin_add_sums(&callers.sums, &trigger->sums);
	}
	callers.part = (double)callers.sums.count / (double)MAX(all, 1);
	return callers;
}

/* java.nio calls System.gc() to free the buffers that nobody holds. */
static bool hotspot_direct_memory(const struct evidence *evidence, struct finding *finding)
{
	const struct callers callers = hotspot_callers(evidence, "java.nio.Bits.reserveMemory");
	const struct cycles explicit = evidence_cycles_of(evidence, FINDING_EXPLICIT);
	const u64 now = evidence_setting(evidence, "MaxDirectMemorySize",
					 (s64)evidence->vitals->heap_limit);
	u64 size;

	finding->cost = evidence->severity * explicit.part *
			fmin(1, (double)callers.sums.count / (double)MAX(explicit.count, 1));
	finding_say(
		finding,
		"Direct memory is at its limit of %s, so Bits.reserveMemory called System.gc() %s.",
		units_bytes((double)now).text,
		units_counted(callers.sums.count, "time", "times").text);
	finding_name_caller(finding, callers.costliest);
	size = evidence_fit(evidence, now,
			    (u64)((double)now * CLAMP(4 * finding->cost / WORTH_REMOVING, 4, 32)));
	if (size)
		finding_advise(finding,
			       "Pool these buffers, or try `-XX:MaxDirectMemorySize=%llum`.",
			       size / MEGABYTE);
	else
		finding_advise(finding, "Pool these buffers.");
	return finding->cost >= WORTH_REMOVING;
}

/* -XX:+DisableExplicitGC is never advised: with it, direct buffers run out of memory. */
static bool hotspot_explicit(const struct evidence *evidence, struct finding *finding)
{
	const struct origin *trigger = evidence_trigger(evidence, FINDING_EXPLICIT);

	if (trigger && trigger->stack)
		finding_advise_only(finding, "Remove that call of System.gc().");
	else
		finding_advise_only(finding,
				    "Remove the calls of System.gc(). If the program has none, "
				    "direct buffers are at MaxDirectMemorySize: pool them.");
	return true;
}

static u64 hotspot_power_of_two(u64 least)
{
	return least > 1 ? 1ULL << g_bit_storage(MIN(least, G_MAXINT64) - 1) : 1;
}

/* In G1 an object of half a region is humongous, and starts a marking. */
static bool hotspot_large_objects(const struct evidence *evidence, struct finding *finding)
{
	const u64 limit = evidence->vitals->heap_limit;
	const u64 region = hotspot_power_of_two(
		evidence_setting(evidence, "G1HeapRegionSize",
				 (s64)CLAMP(limit / REGIONS_BY_DEFAULT, MEGABYTE, MOST_REGION)));
	const struct origin *trigger = evidence_trigger(evidence, FINDING_LARGE_OBJECTS);
	const u64 size = trigger ? trigger->sums.bytes / MAX(trigger->sums.count, 1) : 0;
	const u64 wanted = hotspot_power_of_two(2 * size + 1);
	/* With this much live, ordinary collections would start the markings instead. */
	const bool is_tight = evidence->live.amount > limit / 3;
	const unsigned long long heap =
		hotspot_fit(evidence, 4 * (double)evidence->live.amount) / MEGABYTE;

	if (size)
		finding_say(finding, "It allocates %s, and %s is humongous.",
			    units_bytes((double)size).text, units_bytes((double)region / 2).text);
	else
		finding_say(finding, "An object of %s is humongous.",
			    units_bytes((double)region / 2).text);
	if (wanted <= region || wanted > MOST_REGION || wanted * FEWEST_REGIONS > limit ||
	    (is_tight && !heap))
		return true;
	finding_advise(finding, "Or try `-XX:G1HeapRegionSize=%llum` (now %s)", wanted / MEGABYTE,
		       units_bytes((double)region).text);
	if (is_tight)
		finding_advise(finding, "with `-Xmx%llum` `-Xms%llum` (now %s)", heap, heap,
			       units_bytes((double)limit).text);
	g_string_append_c(finding->advice, '.');
	return true;
}

static bool hotspot_metaspace(const struct evidence *evidence, struct finding *finding)
{
	const u64 most = evidence_setting(evidence, "MaxMetaspaceSize", 0);
	const u64 now = evidence_setting(evidence, "MetaspaceSize", 0);
	const unsigned long long size = evidence_fit(evidence, MAX(MAX(now, most), USUAL_METASPACE),
						     MAX(LEAST_METASPACE, 4 * MAX(now, most))) /
					MEGABYTE;

	if (size)
		finding_advise(finding, "Or try `-XX:MetaspaceSize=%llum` (now %s).", size,
			       now ? units_bytes((double)now).text : "unset");
	if (size && most)
		finding_advise(finding, "That needs `-XX:MaxMetaspaceSize=%llum` (now %s).", size,
			       units_bytes((double)most).text);
	return true;
}

/* They cost most by surviving: each is copied, with its Finalizer, until that has run. */
static bool hotspot_finalizers(const struct evidence *evidence, struct finding *finding)
{
	const struct callers callers = hotspot_callers(evidence, "java.lang.ref.*.register");
	const double part = (double)evidence_span_ns(evidence, "references") /
			    (double)MAX(evidence->cost.paused_ns, 1);
	const bool is_sampled = callers.part >= MANY_REFERENCES &&
				(callers.sums.samples > 1 || part >= SOME_REFERENCES);

	finding->cost = evidence->severity;
	if (is_sampled)
		finding_say(finding,
			    "Objects with a finalizer or cleaner outlive their collection, and "
			    "registering them is %s of what is allocated.",
			    units_percent(callers.part, 1).text);
	if (part >= SOME_REFERENCES)
		finding_say(finding,
			    "Processing finalizers and other references took %s of pause time.",
			    units_percent(part, 1).text);
	finding_name_caller(finding, callers.costliest);
	finding_advise(finding,
		       "Close such objects explicitly, drop their finalize(), and make fewer "
		       "weak, soft and phantom references.");
	return evidence->is_costly && (is_sampled || part >= MANY_REFERENCES);
}

/* Only for these two does the compiler leave counted loops without a poll. */
static bool hotspot_late_thread(const struct evidence *evidence, struct finding *finding)
{
	if (hotspot_uses(evidence, "Serial") || hotspot_uses(evidence, "Parallel"))
		finding_advise(finding,
			       "For a counted loop, try `-XX:+UseCountedLoopSafepoints`%s.",
			       evidence->major >= 10 ? " `-XX:LoopStripMiningIter=1000`" : "");
	return true;
}

static bool hotspot_blocked_call(const struct evidence *evidence, struct finding *finding)
{
	if (rules_is_log_blocked(evidence) && evidence->major >= 17)
		finding_advise_only(
			finding, "Try `-Xlog:async`, so that pauses do not wait for the GC log.");
	return true;
}

/* The JVM's counters are a mapped file in /tmp, whose writeback blocks whoever touches it. */
static bool hotspot_paging(const struct evidence *evidence, struct finding *finding)
{
	const struct explanation *explanation = evidence->figures->explanation;

	if (!explanation->major_faults &&
	    explanation->fault_io_ns > explain_blocked_ns(explanation) / 2)
		finding_advise_only(finding,
				    "A mapped file is being written back, most likely the JVM's "
				    "counters in /tmp. Try `-XX:+PerfDisableSharedMem`.");
	return true;
}

static bool hotspot_cpu_limit(const struct evidence *evidence, struct finding *finding)
{
	const long long threads = evidence_setting(evidence, "ParallelGCThreads", 0);
	const u32 whole = evidence->vitals->millicpu_limit / 1000;

	if (whole && threads > whole && !hotspot_uses(evidence, "Serial"))
		finding_advise(finding, "Or try `-XX:ParallelGCThreads=%u` (now %lld).", whole,
			       threads);
	return true;
}

static const struct adviser hotspot = {
	"hotspot",
	{
		[FINDING_BLOCKED_CALL] = {.rule = hotspot_blocked_call},
		[FINDING_PAGING] = {.rule = hotspot_paging},
		[FINDING_LATE_THREAD] = {.rule = hotspot_late_thread},
		[FINDING_DIRECT_MEMORY] = {.rule = hotspot_direct_memory},
		[FINDING_EXPLICIT] = {{"* (System.gc())"}, hotspot_explicit},
		[FINDING_METASPACE] = {{"* (Metadata GC *"}, hotspot_metaspace},
		[FINDING_LARGE_OBJECTS] = {{"* (G1 Humongous Allocation)"}, hotspot_large_objects},
		[FINDING_FINALIZERS] = {.rule = hotspot_finalizers},
		[FINDING_LEAK] = {.advice = "Compare two from jcmd's GC.class_histogram."},
		[FINDING_HEAP_AT_LIMIT] = {.rule = hotspot_heap_at_limit},
		[FINDING_CPU_LIMIT] = {.rule = hotspot_cpu_limit},
		[FINDING_ALLOCATION_STALLS] = {.rule = hotspot_allocation_stalls},
		[FINDING_SMALL_YOUNG] = {{"young (Allocation Failure)",
					  "young (G1 Evacuation Pause)",
					  "young (G1 Preventive Collection)", "young (GCLocker *"},
					 hotspot_small_young},
		[FINDING_SMALL_HEAP] = {{"full (Allocation Failure)", "full (Ergonomics)",
					 "full (G1 *", "concurrent (Allocation *",
					 "concurrent (High Usage)", "concurrent (Concurrent GC)"},
					hotspot_small_heap},
	},
};
ADVISER(hotspot);
