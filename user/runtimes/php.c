/*
 * PHP's cycle collector. It returns at once if there are no candidates or if a destructor called
 * it, and its own counter of runs tells those calls from collections.
 */
#include <string.h>

#include "resolve/locate.h"
#include "resolve/planner.h"

#define COLLECT "zend_gc_collect_cycles"
#define VERSION_MARK "X-Powered-By: PHP/"

/* From gc_globals.gc_enabled. */
#define AT_ACTIVE 1
#define AT_PROTECTED 2
#define AT_RUNS 24
#define AT_COLLECTED 28

enum {
	RUNS_BEFORE = SLOT_THREAD_VARIABLE,
	COLLECTED
};

static bool php_recognise(const struct planner *planner)
{
	return image_exports(planner->image, COLLECT);
}

/* gc_globals has no symbol, but three exported functions read it. 0 unless they all agree. */
static u64 php_locate_globals(const struct image *image)
{
	u64 enabled = locate_returned_global(image, "gc_enabled");
	struct function status;

	if (!enabled || locate_returned_global(image, "gc_protected") != enabled + AT_PROTECTED ||
	    !locate_symbol(image, "zend_gc_get_status", &status) ||
	    !locate_uses(image, &status, enabled + AT_RUNS) ||
	    !locate_uses(image, &status, enabled + AT_COLLECTED))
		return 0;
	return enabled;
}

static bool php_add_counted(struct planner *planner, u64 globals)
{
	const struct value active = ADDRESS(globals, FIELD(AT_ACTIVE), .size = 1);
	const struct value runs = ADDRESS(globals, FIELD(AT_RUNS), .size = 4);
	/* Reading the result would need a probe on the return itself, which is ten times as slow.
	 */
	const struct value collected = ADDRESS(globals, FIELD(AT_COLLECTED), .size = 4);
	const struct hook hooks[] = {
		{"pause begins", .symbol = COLLECT,
		 .steps = {WHEN(EQUAL(active, CONSTANT(0)),
				BEGIN(SPAN_PAUSE, TEXT("collect cycles")), SET(RUNS_BEFORE, runs),
				SET(COLLECTED, collected))}},
		{"pause ends, objects collected", .symbol = COLLECT, .at_returns = true,
		 .steps = {WHEN(
			 EQUAL(active, CONSTANT(0)),
			 WHEN(EQUAL(runs, VARIABLE(RUNS_BEFORE)), DISCARD(SPAN_PAUSE)),
			 WHEN(IS_OPEN(SPAN_PAUSE), COLLECTION(),
			      /* It runs once more if it called destructors. */
			      WHEN(LESS(VARIABLE(RUNS_BEFORE, .offsets = {1}), runs), COLLECTION()),
			      SET(COLLECTED, collected, .b = VARIABLE(COLLECTED),
				  .flags = STEP_SUBTRACT),
			      COUNT(TEXT("collected"), VARIABLE(COLLECTED, .size = 4)),
			      END(SPAN_PAUSE)))}},
	};

	return PLANNER_ADD(planner, hooks);
}

static bool php_add_every_call(struct planner *planner)
{
	const struct hook hooks[] = {
		{"pause begins", .symbol = COLLECT,
		 .steps = {BEGIN(SPAN_PAUSE, TEXT("collect cycles"), .flags = STEP_REENTRANT)}},
		{"pause ends, objects collected", .symbol = COLLECT, .at_returns = true,
		 .steps = {COUNT(TEXT("collected"), RESULT(.size = -4)), END(SPAN_PAUSE)}},
	};

	planner_note_unavailable(
		planner, "cycles",
		"gc_globals could not be confirmed, so empty calls count as pauses");
	return PLANNER_ADD(planner, hooks);
}

static void php_plan(struct planner *planner)
{
	const struct image *image = planner->image;
	const char *mark =
		image_string(image, image_find(image, VERSION_MARK, strlen(VERSION_MARK)));
	u64 globals = php_locate_globals(image);

	if (mark)
		planner_set_version(planner, "%s", mark + strlen(VERSION_MARK));
	if (!(globals ? php_add_counted(planner, globals) : php_add_every_call(planner)))
		planner_refuse(planner, "the returns of " COLLECT " could not be found; give "
					"--begin and --end");
}

static const struct runtime php = {
	.name = "php",
	.title = "PHP",
	.works_in_spans = true,
	.recognise = php_recognise,
	.plan = php_plan,
};
RUNTIME(php);
