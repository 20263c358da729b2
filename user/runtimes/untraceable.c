/* Runtimes that have no table. They are named, with what would make them traceable. */
#include "resolve/planner.h"

/* `internal` is a symbol that the advice needs. */
static bool untraceable_recognise(const struct planner *planner, const char *export,
				  const char *internal)
{
	if (!image_exports(planner->image, export))
		return false;
	/* With symbols and hooks of their own, the user has taken the advice. */
	image_load_debug_symbols(planner->image);
	return !runtime_has_added() || !image_symbol(planner->image, internal, NULL);
}

static void untraceable_advise(struct planner *planner, const char *internal, const char *options)
{
	if (image_symbol(planner->image, internal, NULL))
		planner_refuse(planner, "gcbpf has no table for it; give %s", options);
	else
		planner_refuse(planner,
			       "it is stripped; install its debug symbols and give %s, or rebuild "
			       "it with gcbpf.h",
			       options);
}

static bool untraceable_recognise_luajit(const struct planner *planner)
{
	return untraceable_recognise(planner, "luaJIT_setmode", "lj_gc_step");
}

static void untraceable_plan_luajit(struct planner *planner)
{
	untraceable_advise(planner, "lj_gc_step", "--hook lj_gc_step --hook lj_gc_fullgc");
}

static const struct runtime luajit = {
	.name = "luajit",
	.title = "LuaJIT",
	.recognise = untraceable_recognise_luajit,
	.plan = untraceable_plan_luajit,
};
RUNTIME(luajit);

static bool untraceable_recognise_mono(const struct planner *planner)
{
	return untraceable_recognise(planner, "mono_gc_collect", "sgen_stop_world");
}

static void untraceable_plan_mono(struct planner *planner)
{
	untraceable_advise(planner, "sgen_stop_world",
			   "--begin sgen_stop_world --end sgen_restart_world%return");
}

static const struct runtime mono = {
	.name = "mono",
	.title = "Mono",
	.recognise = untraceable_recognise_mono,
	.plan = untraceable_plan_mono,
};
RUNTIME(mono);
