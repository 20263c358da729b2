/* Advice for Go, whose cost is the live heap marked once for each headroom that it allocates. */
#include <math.h>

#include "base/units.h"
#include "findings/adviser.h"

#define LEAST_HEAP (4.0 * MEGABYTE) /* at GOGC=100 */
#define OVERHEAD 1.15		    /* all that GOMEMLIMIT counts, against the heap */
#define DEFAULT_PERCENT 100
/* Each cycle also costs barriers, sweeping and wake-ups, which GC CPU does not count. */
#define CONSTANT_CYCLES 30 /* a second */
#define CONSTANT_COST 0.05

/* What GOGC lets the heap grow by between cycles. It scales the least heap too. */
static double go_headroom(const struct evidence *evidence, double percent)
{
	const double live = (double)evidence->live.amount;

	return fmax(live * percent / 100, LEAST_HEAP * percent / 100 - live);
}

/* What was in fact allocated in each cycle, which GOMEMLIMIT may have cut. */
static double go_headroom_seen(const struct evidence *evidence)
{
	const double percent = (double)evidence_setting(evidence, "GOGC", DEFAULT_PERCENT);
	const double seen = (double)evidence->figures->reclaimed_bytes /
			    (double)MAX(figures_cycles(evidence->figures), 1);

	return percent > 0 ? fmax(seen,
				  evidence->vitals->heap_limit ? 0 : go_headroom(evidence, percent))
			   : seen;
}

/* Raises whichever of the two settings would stand in the way of this headroom. */
static void go_advise_headroom(const struct evidence *evidence, struct finding *finding,
			       double wanted, const char *setting)
{
	const long long percent = evidence_setting(evidence, "GOGC", DEFAULT_PERCENT);
	const double live = (double)evidence->live.amount, seen = go_headroom_seen(evidence);
	const u64 limit = evidence->vitals->heap_limit;
	const u64 size =
		evidence_fit(evidence, (u64)(live + seen), (u64)((live + wanted) * OVERHEAD));
	const double headroom = fmin(wanted, (double)size / OVERHEAD - live);
	g_autoptr(GString) change = g_string_new(NULL);
	double raised = 0;

	if (headroom < 2 * seen) {
		finding_advise_more_memory(evidence, finding, setting);
		return;
	}
	if (percent >= 0 && go_headroom(evidence, (double)percent) < headroom * 0.9) {
		raised = 100 * fmin(headroom / fmax(live, 1), (live + headroom) / LEAST_HEAP);
		raised = raised < 200 ? ceil(raised / 10) * 10 : floor(raised / 50) * 50;
		g_string_printf(change, "`GOGC=%.0f` (now %lld)", raised, percent);
	}
	/* Under a cgroup's limit, a higher GOGC needs a ceiling for when the live heap grows. */
	if (limit ? size > limit : evidence->vitals->memory_limit != 0)
		g_string_append_printf(
			change, "%s`GOMEMLIMIT=%lluMiB` (now %s)", raised ? " with " : "",
			(limit ? size : evidence_fit(evidence, (u64)(live + seen), 2 * size)) /
				MEGABYTE,
			limit ? units_bytes((double)limit).text : "unset");
	if (change->len)
		finding_advise_only(finding, "Try %s, for a heap of up to %s.", change->str,
				    units_bytes(live + headroom).text);
	else
		finding_advise_only(finding, "Allocate less.");
}

/* The limit is to make way for GOGC. If that is off, the heap may double. */
static bool go_heap_at_limit(const struct evidence *evidence, struct finding *finding)
{
	const s64 percent = evidence_setting(evidence, "GOGC", DEFAULT_PERCENT);
	const double wanted = go_headroom(evidence, (double)MAX(percent, DEFAULT_PERCENT));

	go_advise_headroom(evidence, finding, fmax(wanted, 4 * go_headroom_seen(evidence)),
			   "GOMEMLIMIT");
	return true;
}

static bool go_small_heap(const struct evidence *evidence, struct finding *finding)
{
	const struct cycles cycles = evidence_cycles(evidence, "* (heap goal)");
	const bool is_constant = (double)cycles.count >= CONSTANT_CYCLES * evidence->seconds &&
				 evidence->severity >= CONSTANT_COST;

	if (!(evidence->is_costly || is_constant) || cycles.part < MOSTLY ||
	    !evidence->live.is_known || !vitals_find(evidence->vitals, "GOGC"))
		return false;
	finding->cost = evidence->severity * cycles.part;
	finding_say(finding,
		    "The heap has room for only %s over its live %s, so it is collected %s times "
		    "a second, with %s of the process's CPU.",
		    units_bytes(go_headroom_seen(evidence)).text,
		    units_bytes((double)evidence->live.amount).text,
		    units_rough((double)cycles.count / evidence->seconds).text,
		    units_percent(evidence->cost.gc_cpu_share, 1).text);
	go_advise_headroom(evidence, finding,
			   go_headroom_seen(evidence) * evidence_factor(evidence), "GOGC");
	return true;
}

static bool go_explicit(const struct evidence *evidence, struct finding *finding)
{
	if (!evidence_trigger(evidence, FINDING_EXPLICIT))
		finding_advise_only(finding,
				    "Remove the calls of runtime.GC() or debug.FreeOSMemory().");
	return true;
}

/* Fewer than one thread cannot be had. */
static bool go_cpu_limit(const struct evidence *evidence, struct finding *finding)
{
	const long long processors = evidence_setting(evidence, "GOMAXPROCS", 0);
	const u32 whole = evidence->vitals->millicpu_limit / 1000;

	if (whole && processors > whole)
		finding_advise(finding, "Or try `GOMAXPROCS=%u` (now %lld).", whole, processors);
	return true;
}

static const struct adviser go = {
	"go",
	{
		[FINDING_EXPLICIT] = {{"* (forced)"}, go_explicit},
		[FINDING_LEAK] = {.advice = "Compare two from /debug/pprof/heap."},
		[FINDING_HEAP_AT_LIMIT] = {.rule = go_heap_at_limit},
		[FINDING_CPU_LIMIT] = {.rule = go_cpu_limit},
		[FINDING_SMALL_HEAP] = {.rule = go_small_heap},
	},
};
ADVISER(go);
