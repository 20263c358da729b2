/*
 * Julia. Any thread may ask for a collection, but only the one that gets to run it waits for the
 * world. A collection that was asked to be full may run twice in its pause.
 */
#include "model/span.h"
#include "resolve/locate.h"
#include "resolve/planner.h"

#define RUNS SLOT_THREAD_VARIABLE

static bool julia_recognise(const struct planner *planner)
{
	/* The loader, libjulia.so, exports stubs of the same names, but lacks this import. */
	return image_exports(planner->image, "ijl_gc_collect") &&
	       image_imports(planner->image, "pthread_cond_wait");
}

static void julia_plan(struct planner *planner)
{
	static const char *const causes[] = {"allocation", "GC.gc(true)", "GC.gc(false)"};
	const struct hook hooks[] = {
		{"pause begins", .symbol = "jl_gc_wait_for_the_world",
		 .steps = {BEGIN(SPAN_PAUSE, TEXT("incremental")), SET(RUNS, CONSTANT(0))}},
		{"time to safepoint, cause", .symbol = "_jl_gc_collect",
		 .steps = {SET(RUNS, VARIABLE(RUNS), .b = CONSTANT(1)),
			   WHEN(EQUAL(VARIABLE(RUNS), CONSTANT(1)), STOPPED(STOPPING_NAME),
				COLLECTION(.b = ARG(1, .size = 4, LABELS(causes)))),
			   WHEN(EQUAL(VARIABLE(RUNS), CONSTANT(2)),
				RENAME(SPAN_PAUSE, TEXT("full")))}},
		{"pause ends, kind", .symbol = "jl_safepoint_end_gc",
		 .steps = {WHEN(DIFFERENT(GLOBAL("prev_sweep_full", FIELD(0), .size = 4),
					  CONSTANT(0)),
				RENAME(SPAN_PAUSE, TEXT("full"))),
			   END(SPAN_PAUSE)}},
	};
	s64 major, minor;

	if (locate_returned_constant(planner->image, "ijl_ver_major", &major) &&
	    locate_returned_constant(planner->image, "ijl_ver_minor", &minor))
		planner_set_version(planner, "%d.%d", (int)major, (int)minor);
	if (!PLANNER_ADD(planner, hooks))
		planner_refuse(planner, "libjulia-internal.so lacks its internal symbols; install "
					"them, or use --hook ijl_gc_collect");
}

static const struct runtime julia = {
	.name = "julia",
	.title = "Julia",
	.recognise = julia_recognise,
	.plan = julia_plan,
};
RUNTIME(julia);
