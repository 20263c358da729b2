/*
 * GHC. A pause ends once the runtime has reported it to its own statistics, which write the log of
 * +RTS -S with the world stopped. In a stripped program, that function is found by what it prints.
 */
#include "model/span.h"
#include "resolve/locate.h"
#include "resolve/planner.h"

#define RTS_MARK "(\"GHC RTS\", \"YES\")"

static bool ghc_recognise(const struct planner *planner)
{
	const struct image *image = planner->image;

	/* The imports spare most files the search, and a program that GHC linked has both. */
	return image_symbol(image, "hs_init_ghc", NULL) ||
	       (!image_has_symbols(image) && image_imports(image, "iconv_open") &&
		image_imports(image, "nl_langinfo") &&
		image_find(image, RTS_MARK, sizeof(RTS_MARK) - 1));
}

static bool ghc_locate(const struct image *image, struct function *collect, struct function *report)
{
	if (locate_symbol(image, "GarbageCollect", collect))
		return locate_symbol(image, "stat_endGC", report);
	return locate_by_strings(image, "(Gen: %2d)", "%9lu %9lu %9lu", report) &&
	       locate_only_caller(image, report, collect);
}

static struct hook ghc_at_end(const struct image *image, const struct function *collect,
			      const struct function *report)
{
	const u64 address = locate_after_call(image, collect, report->address);

	if (!address)
		return (struct hook){"pause ends", LOCATED(*report, "stat_endGC"),
				     .at_returns = true, .steps = {END(SPAN_PAUSE)}};
	return (struct hook){"pause ends", .address = address, .found_as = "return from stat_endGC",
			     .steps = {END(SPAN_PAUSE)}};
}

static bool ghc_add(struct planner *planner, struct function collect, struct function report)
{
	static const char *const generations[] = {"generation 0", "generation 1", "generation 2",
						  "generation 3", "generation 4"};
	const struct hook hooks[] = {
		/* Only the threaded runtime calls this. */
		{"time to safepoint", .symbol = "stat_startGCSync", .optional = true,
		 .steps = {BEGIN(SPAN_PAUSE, UNKNOWN, .flags = STEP_RESTARTS)}},
		{"pause begins", LOCATED(collect, "GarbageCollect"),
		 .steps = {STOPPED(STOPPING_NAME),
			   WHEN(IS_CLOSED(SPAN_PAUSE), BEGIN(SPAN_PAUSE, UNKNOWN))}},
		{"generation, words copied", LOCATED(report, "stat_endGC"),
		 .steps = {RENAME(SPAN_PAUSE, ARG(5, .size = 4, LABELS(generations))), COLLECTION(),
			   COUNT(TEXT("words copied"), ARG(3))}},
		ghc_at_end(planner->image, &collect, &report),
	};

	return PLANNER_ADD(planner, hooks);
}

static void ghc_plan(struct planner *planner)
{
	struct function collect, report;

	if (!ghc_locate(planner->image, &collect, &report) || !ghc_add(planner, collect, report))
		planner_refuse(planner,
			       "it is stripped, and GarbageCollect could not be confirmed in "
			       "it; build it with --disable-executable-stripping");
}

static const struct runtime ghc = {
	.name = "ghc",
	.title = "GHC",
	.recognise = ghc_recognise,
	.plan = ghc_plan,
};
RUNTIME(ghc);
