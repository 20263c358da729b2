/* Bun loads Node.js's addons, but runs JavaScriptCore. It is named, and refused. */
#include <string.h>

#include "resolve/planner.h"

static bool bun_recognise(const struct planner *planner)
{
	static const char symbol_version[] = "\0BUN_";
	struct section names;

	return image_exports(planner->image, "napi_module_register") &&
	       image_section(planner->image, ".dynstr", &names) &&
	       memmem(names.bytes, names.size, symbol_version, sizeof(symbol_version) - 1) &&
	       !runtime_has_added();
}

static void bun_plan(struct planner *planner)
{
	planner_refuse(planner,
		       "gcbpf has no table for its collector, JavaScriptCore's, and its "
		       "releases are stripped; BUN_JSC_logGC=1 makes it log its collections");
}

static const struct runtime bun = {
	.name = "bun",
	.title = "Bun",
	.recognise = bun_recognise,
	.plan = bun_plan,
};
RUNTIME(bun);
