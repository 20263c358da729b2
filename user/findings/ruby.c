/*
 * Advice for Ruby. A cycle lasts until its last lazy sweep, however little work that is. So these
 * rules share out the time in spans by the counts of causes. No setting makes sweeping cheaper.
 */
#include <math.h>

#include "base/units.h"
#include "findings/rules.h"

#define MOSTLY_MARKING 0.65
#define ROOMY_GROWTH 4 /* of RSS, at most, by the ratios that are advised */
#define LEAST_FACTOR 3
#define USUAL_OLD_FACTOR 2000 /* thousandths, as the next */
#define ROOMY_RATIO 500
#define OLD_FACTOR "RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR"
#define FREE_SLOTS "RUBY_GC_HEAP_FREE_SLOTS_"

struct work {
	u64 minors, majors;
	double minor_part, major_part; /* of GC time, without the lazy sweeping */
};

static struct work ruby_work(const struct evidence *evidence, u64 minors, u64 majors)
{
	const double major_part = evidence_span_part(evidence, "major") +
				  evidence_span_part(evidence, "incremental mark");

	return (struct work){
		minors,
		majors,
		evidence_span_part(evidence, "minor") * (double)minors /
			(double)MAX(evidence_cycles(evidence, "minor*").count, 1),
		major_part * (double)majors /
			(double)MAX(evidence_cycles(evidence, "major*").count, 1),
	};
}

/* What makes a collection major is decided before it, and so is apart from its cause. */
static struct work ruby_work_of_malloc(const struct evidence *evidence)
{
	const u64 majors = MIN(evidence_count(evidence, "majors for oldmalloc"),
			       evidence_cycles(evidence, "major*").count);

	return ruby_work(evidence, evidence_cycles(evidence, "minor (malloc)").count, majors);
}

static struct work ruby_work_of_objects(const struct evidence *evidence)
{
	const u64 majors = evidence_cycles(evidence, "major (newobj)").count +
			   evidence_cycles(evidence, "major (malloc)").count;

	return ruby_work(evidence, evidence_cycles(evidence, "minor (newobj)").count,
			 majors - MIN(majors, ruby_work_of_malloc(evidence).majors));
}

static void ruby_say_work(const struct evidence *evidence, struct finding *finding,
			  const char *cause, const struct work *work)
{
	finding->cost = evidence->severity * (work->minor_part + work->major_part);
	finding_say(finding, "%s started %s minor and %s major collections, %s of GC time.", cause,
		    units_count(work->minors).text, units_count(work->majors).text,
		    units_percent(work->minor_part + work->major_part, 1).text);
}

static bool ruby_explicit(const struct evidence *evidence, struct finding *finding)
{
	g_autoptr(GPtrArray) triggers = origins_ranked(evidence->figures->origins, ORIGIN_TRIGGER);
	struct cycles cycles = evidence_cycles_of(evidence, FINDING_EXPLICIT);

	cycles.part = 0;
	array_for_each(struct origin, trigger, triggers)
		if (trigger->is_explicit)
			cycles.part += (double)trigger->sums.paused_ns /
				       (double)MAX(evidence->cost.paused_ns, 1);
	finding_advise(finding, evidence_cycles(evidence, "* (method)").count
					? "Remove that call of GC.start."
					: "Remove the extension's call of rb_gc().");
	return rules_by_cycles(evidence, finding, "Explicit calls", cycles);
}

/* Each limit moves between its own value and its _MAX. The old one must keep ahead of the other. */
static bool ruby_external_memory(const struct evidence *evidence, struct finding *finding)
{
	const struct work work = ruby_work_of_malloc(evidence);
	const u64 young = MAX(evidence_setting(evidence, "RUBY_GC_MALLOC_LIMIT_MAX", 0),
			      evidence_setting(evidence, "RUBY_GC_MALLOC_LIMIT", 0)) /
			  MEGABYTE;
	const u64 old = MAX(evidence_setting(evidence, "RUBY_GC_OLDMALLOC_LIMIT_MAX", 0),
			    evidence_setting(evidence, "RUBY_GC_OLDMALLOC_LIMIT", 0)) /
			MEGABYTE;
	const u64 now = (young + old) * MEGABYTE;
	const u64 times = (u64)ceil(evidence_factor(evidence));
	const u64 factor = MIN(evidence_fit(evidence, now, times * now) / MAX(now, 1), times);

	if (!evidence->is_costly || work.minor_part + work.major_part < MOSTLY)
		return false;
	ruby_say_work(evidence, finding, "Memory outside the heap", &work);
	finding_advise(finding, "Reuse large strings and buffers.");
	if (factor >= LEAST_FACTOR && young && old)
		finding_advise(finding,
			       "Or try `RUBY_GC_MALLOC_LIMIT=%lum RUBY_GC_MALLOC_LIMIT_MAX=%lum` "
			       "(now up to %lum) and "
			       "`RUBY_GC_OLDMALLOC_LIMIT=%lum RUBY_GC_OLDMALLOC_LIMIT_MAX=%lum` "
			       "(now up to %lum).",
			       young * factor, young * factor, young, old * factor, old * factor,
			       old);
	return true;
}

/* The next major collection comes when the old objects have grown by this factor. */
static bool ruby_futile(const struct evidence *evidence, struct finding *finding)
{
	const struct work work = ruby_work_of_objects(evidence);
	const s64 factor = evidence_setting(evidence, OLD_FACTOR, USUAL_OLD_FACTOR);

	if (!evidence->is_costly || work.major_part < MOSTLY ||
	    (factor - 1000) * LEAST_FACTOR > USUAL_OLD_FACTOR - 1000 ||
	    (factor > 1000 && evidence->room < evidence->vitals->rss))
		return false;
	finding->cost = evidence->severity * work.major_part;
	finding_say(
		finding,
		"%s of %s are major, and take %s of GC time: they come when the old objects "
		"have hardly grown.",
		units_count(work.majors).text,
		units_counted(figures_cycles(evidence->figures), "collection", "collections").text,
		units_percent(work.major_part, 1).text);
	finding_advise(finding, "Try `" OLD_FACTOR "=2` (now %g).", (double)factor / 1000);
	return true;
}

/* Ratios suit every size of heap and of slot. These leave four or more free slots for each one in
 * use. */
static bool ruby_small_heap(const struct evidence *evidence, struct finding *finding)
{
	const struct work work = ruby_work_of_objects(evidence);
	const s64 ratio = evidence_setting(evidence, FREE_SLOTS "MIN_RATIO", ROOMY_RATIO);

	if (!evidence->is_costly || work.minor_part + work.major_part < MOSTLY_MARKING ||
	    ratio >= ROOMY_RATIO)
		return false;
	ruby_say_work(evidence, finding, "Running out of free slots", &work);
	if (evidence->room < ROOMY_GROWTH * evidence->vitals->rss)
		finding_advise_more_memory(evidence, finding, FREE_SLOTS "MIN_RATIO");
	else
		finding_advise(finding,
			       "Try `" FREE_SLOTS "MIN_RATIO=0.8` (now %g) with `" FREE_SLOTS
			       "GOAL_RATIO=0.85 " FREE_SLOTS
			       "MAX_RATIO=0.95`. The heap can take five times the memory.",
			       (double)ratio / 1000);
	return true;
}

static const struct adviser ruby = {
	"ruby",
	{
		[FINDING_EXPLICIT] = {{"* (method)", "* (capi)"}, ruby_explicit, .is_alone = true},
		[FINDING_EXTERNAL_MEMORY] = {.rule = ruby_external_memory, .is_alone = true},
		[FINDING_LEAK] = {.advice = "Compare two files from ObjectSpace.dump_all."},
		[FINDING_FUTILE] = {.rule = ruby_futile},
		[FINDING_SMALL_HEAP] = {.rule = ruby_small_heap},
	},
};
ADVISER(ruby);
