/* CPython. Its collector runs under the GIL, so a collection is a pause. */
#include <string.h>

#include "resolve/planner.h"

static bool cpython_recognise(const struct planner *planner)
{
	return image_exports(planner->image, "PyGC_Collect");
}

static void cpython_plan(struct planner *planner)
{
	static const char *const generations[] = {"generation 0", "generation 1", "generation 2"};
	const struct hook probes[] = {
		{"pause begins, generation", .usdt = "python:gc__start",
		 .steps = {BEGIN(SPAN_PAUSE, ARG(0, LABELS(generations))), COLLECTION()}},
		{"pause ends, objects collected", .usdt = "python:gc__done",
		 .steps = {COUNT(TEXT("collected"), ARG(0)), END(SPAN_PAUSE)}},
	};
	struct symbol symbol;
	const u8 *version = NULL;

	if (image_symbol(planner->image, "Py_Version", &symbol))
		version = image_bytes(planner->image, symbol.address, sizeof(u32));
	if (version)
		planner_set_version(planner, "%u.%u", version[3], version[2]);
	if (!PLANNER_ADD(planner, probes))
		planner_refuse(planner, "this build has no USDT probes; build it --with-dtrace");
}

static const struct runtime cpython = {
	.name = "cpython",
	.title = "CPython",
	.recognise = cpython_recognise,
	.plan = cpython_plan,
};
RUNTIME(cpython);
