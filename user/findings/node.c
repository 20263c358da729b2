/*
 * Advice for Node.js and Deno. Most of a mark-compact is done before its pause, and its cause is
 * then only "finalize incremental marking". So these rules go by the time in spans, and by counts.
 */
#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "findings/adviser.h"
#include "findings/young.h"

#define SEMI_SPACES 3	 /* the young generation has two, and as much for large objects */
#define SCAVENGED_AT 0.8 /* of a semi-space */
#define LIMIT_FACTOR 3	 /* of the live heap */
#define LEAST_FACTOR 3	 /* of the garbage */
#define MOST_GROWTH 15	 /* of the live heap, which may itself grow */
#define COPY_NS 4
#define LARGEST_SEMI_SPACE (256 * MEGABYTE)
#define STILL 0.05     /* of the live heap */
#define FEWEST_STILL 4 /* an idle heap gets three */
#define EXTERNAL_MARKINGS "markings for external memory"
#define OLD_SPACE "--max-old-space-size"
#define SEMI_SPACE "--max-semi-space-size"

struct generation {
	u64 collections;
	double part, freed; /* of GC time, and in bytes */
};

static struct generation node_young(const struct evidence *evidence)
{
	const struct cost *cost = &evidence->cost;
	const u64 freed = evidence->figures->reclaimed_bytes;
	/* Concurrent spans count each helper's wait for a CPU too. */
	const u64 work_ns = MIN(evidence_span_ns(evidence, "*"),
				MAX(cost->gc_cpu_ns, cost->paused_ns + cost->stalled_ns));

	return (struct generation){
		evidence_cycles(evidence, "scavenge*").count,
		(double)evidence_span_ns(evidence, "scavenge") / (double)MAX(work_ns, 1),
		(double)(freed -
			 MIN(freed, evidence_count(evidence, "bytes freed by mark-compacts"))),
	};
}

static struct generation node_old(const struct evidence *evidence)
{
	const struct generation young = node_young(evidence);

	return (struct generation){evidence_cycles(evidence, "mark-compact*").count, 1 - young.part,
				   (double)evidence->figures->reclaimed_bytes - young.freed};
}

/* `flags` are apart by spaces, and are freed. */
static void node_advise_flags(const struct evidence *evidence, struct finding *finding, char *flags,
			      u64 now)
{
	const bool is_deno = !strcmp(evidence->process->runtime, "deno");

	finding_advise_only(finding, "Try `%s%s` (now %" PRIu64 ").",
			    is_deno ? "DENO_V8_FLAGS=" : "",
			    is_deno ? g_strdelimit(flags, " ", ',') : flags, now);
	g_free(flags);
}

static bool node_explicit(const struct evidence *evidence, struct finding *finding)
{
	if (evidence_cycles(evidence, "* (testing)").count)
		finding_advise_only(finding, "Remove that call of gc().");
	return true;
}

/* Whether the heap gains less between mark-compacts than V8 ever starts one for. */
static bool node_heap_is_still(const struct evidence *evidence, const struct generation *old)
{
	const double live = (double)evidence->live.amount;
	const double gained = old->freed + evidence_live_slope(evidence) * evidence->seconds;

	return old->collections >= FEWEST_STILL &&
	       live < (double)evidence->vitals->heap_limit * MOSTLY &&
	       gained < (double)old->collections * live * STILL;
}

/* V8 gives that reason for only some of the markings that such memory starts. */
static u64 node_external_collections(const struct evidence *evidence, const struct generation *old)
{
	const u64 marked = evidence_cycles(evidence, "mark-compact (finalize*").count;
	const u64 told = MIN(marked, evidence_count(evidence, EXTERNAL_MARKINGS));

	return evidence_cycles(evidence, "mark-compact (external*").count +
	       (told * 4 >= marked || node_heap_is_still(evidence, old) ? marked : told);
}

static bool node_external_memory(const struct evidence *evidence, struct finding *finding)
{
	const struct generation old = node_old(evidence);
	const struct cycles scavenges = evidence_cycles(evidence, "scavenge (external*");
	const u64 full = node_external_collections(evidence, &old);
	const double part = old.part * (double)full / (double)MAX(old.collections, 1) +
			    (1 - old.part) * (double)scavenges.count /
				    (double)MAX(node_young(evidence).collections, 1);

	if (!evidence->is_costly || part < MOSTLY)
		return false;
	finding->cost = evidence->severity * part;
	finding_say(finding, "Memory outside the heap started %s and %s, %s of GC time.",
		    units_counted(full, "mark-compact", "mark-compacts").text,
		    units_counted(scavenges.count, "scavenge", "scavenges").text,
		    units_percent(part, 1).text);
	finding_advise(finding, "Reuse Buffers and ArrayBuffers, or stream in smaller pieces. V8 "
				"has no setting for this limit.");
	return true;
}

static bool node_heap_at_limit(const struct evidence *evidence, struct finding *finding)
{
	const u64 now = evidence->vitals->heap_limit;
	const u64 size = evidence_fit(evidence, now, LIMIT_FACTOR * evidence->live.amount);

	if (size)
		node_advise_flags(evidence, finding,
				  g_strdup_printf(OLD_SPACE "=%llu", size / MEGABYTE),
				  now / MEGABYTE);
	return node_old(evidence).part >= MOSTLY;
}

static bool node_small_young(const struct evidence *evidence, struct finding *finding)
{
	const struct generation young = node_young(evidence), old = node_old(evidence);
	const u64 now = evidence_setting(evidence, SEMI_SPACE, 0);
	const double passed = (double)young.collections * (double)now * SCAVENGED_AT;
	const double promoted = old.freed / MAX(young.freed + old.freed, 1);
	/* The space may not have grown to its limit, and then seems to free little. */
	const double survival = MAX(promoted, 1 - young.freed / MAX(passed, 1));
	const u64 size = young_size_to_try(
		evidence, &(struct young){now, LARGEST_SEMI_SPACE, SEMI_SPACES, COPY_NS,
					  MAX(young.freed + old.freed, passed), survival});

	if (!evidence->is_costly || !size || !young.collections ||
	    (young.part < MOSTLY && promoted < MOSTLY))
		return false;
	finding->cost = evidence->severity * (promoted < MOSTLY ? young.part : 1);
	finding_say(finding, "Scavenges run %s times a second, and take %s of GC time.",
		    units_rough((double)young.collections / evidence->seconds).text,
		    units_percent(young.part, 1).text);
	if (promoted >= MOSTLY)
		finding_say(finding, "%s of the garbage outlasts them, and needs mark-compacts.",
			    units_percent(promoted, 1).text);
	node_advise_flags(evidence, finding,
			  survival < MOSTLY
				  ? g_strdup_printf(SEMI_SPACE "=%llu", size / MEGABYTE)
				  : g_strdup_printf("--min-semi-space-size=%llu " SEMI_SPACE
						    "=%llu",
						    size / MEGABYTE, size / MEGABYTE),
			  now / MEGABYTE);
	finding_advise(finding, "It takes up to %s more.",
		       units_bytes((double)((size - now) * SEMI_SPACES)).text);
	return true;
}

/* V8 lets the heap grow by a share of what is live, and at most halfway to its limit. */
static bool node_small_heap(const struct evidence *evidence, struct finding *finding)
{
	const struct generation old = node_old(evidence);
	const u64 live = evidence->live.amount, limit = evidence->vitals->heap_limit;
	const u64 garbage = (u64)(old.freed / (double)MAX(old.collections, 1));
	const u64 wanted =
		CLAMP((u64)(evidence_factor(evidence) * (double)garbage), live, MOST_GROWTH * live);
	const u64 size = evidence_fit(evidence, live + garbage, live + 2 * wanted);
	const u64 growth = size > live ? MIN(wanted, (size - live) / 2) : 0;
	GString *flags;

	if (!evidence->is_costly || old.part < MOSTLY || old.collections < 2 || !live || !limit)
		return false;
	/* With more garbage than this, the time goes to sweeping it, however rarely that is done.
	 */
	if (garbage > 2 * live)
		return false;
	/* Far from the limit, what little it frees may be young garbage, which did not start it. */
	if (!garbage ||
	    (live < limit / 2 && garbage <= (u64)evidence_setting(evidence, SEMI_SPACE, 0)) ||
	    evidence_count(evidence, EXTERNAL_MARKINGS))
		return false;
	finding->cost = evidence->severity * old.part;
	finding_say(finding,
		    "%s took %s of GC time. Each marks %s to free %s, under a limit of %s.",
		    units_counted(old.collections, "mark-compact", "mark-compacts").text,
		    units_percent(old.part, 1).text, units_bytes((double)live).text,
		    units_bytes((double)garbage).text, units_bytes((double)limit).text);
	if (growth < garbage * LEAST_FACTOR) {
		finding_advise_more_memory(evidence, finding, OLD_SPACE);
		return true;
	}
	flags = g_string_new(NULL);
	if (size > limit)
		g_string_printf(flags, OLD_SPACE "=%llu ", size / MEGABYTE);
	g_string_append_printf(flags, "--heap-growing-percent=%" PRIu64, growth * 100 / live);
	node_advise_flags(evidence, finding, g_string_free(flags, false), garbage * 100 / live);
	finding_advise(finding, "With this live heap it takes %s more.",
		       units_bytes((double)(growth - garbage)).text);
	return true;
}

static const struct adviser node = {
	"node",
	{
		[FINDING_EXPLICIT] = {{"* (testing)", "* (low memory notification)"},
				      node_explicit},
		[FINDING_EXTERNAL_MEMORY] = {.rule = node_external_memory, .is_alone = true},
		[FINDING_LEAK] = {.advice = "Compare two files from v8.writeHeapSnapshot(), which "
					    "needs as much memory again."},
		[FINDING_HEAP_AT_LIMIT] = {.rule = node_heap_at_limit},
		[FINDING_SMALL_YOUNG] = {.rule = node_small_young},
		[FINDING_SMALL_HEAP] = {.rule = node_small_heap},
	},
	.alias = "deno",
};
ADVISER(node);
