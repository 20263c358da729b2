/* The dynamic loader calls an empty function for debuggers after it maps or unmaps libraries. */
#include "resolve/planner.h"

static bool loader_recognise(const struct planner *planner)
{
	return (planner->classes & CLASS_LOADER) &&
	       image_exports(planner->image, "_dl_debug_state");
}

static void loader_plan(struct planner *planner)
{
	const struct hook hooks[] = {
		{"libraries", .symbol = "_dl_debug_state", .classes = CLASS_LOADER,
		 .steps = {STEP(ACTION_LOADED)}},
	};

	PLANNER_ADD(planner, hooks);
}

static const struct runtime loader = {
	.name = "loader",
	.is_internal = true,
	.recognise = loader_recognise,
	.plan = loader_plan,
};
RUNTIME(loader);
