/* Runtimes that have no table. They are named, with what the user can do instead. */
#include <string.h>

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

/* Bun loads Node.js's addons, but runs JavaScriptCore. */
static bool untraceable_is_bun(const struct image *image)
{
	static const char symbol_version[] = "\0BUN_";
	struct section names;

	return image_exports(image, "napi_module_register") &&
	       image_section(image, ".dynstr", &names) &&
	       memmem(names.bytes, names.size, symbol_version, sizeof(symbol_version) - 1);
}

/* For those that no known hook suits. A user who gives hooks has found some. */
#define REFUSED(id, its_title, is_it, reason)                                                      \
	static bool untraceable_recognise_##id(const struct planner *planner)                      \
	{                                                                                          \
		const struct image *image = planner->image;                                        \
                                                                                                   \
		return !runtime_has_added() && (is_it);                                            \
	}                                                                                          \
	static void untraceable_plan_##id(struct planner *planner)                                 \
	{                                                                                          \
		planner_refuse(planner, reason);                                                   \
	}                                                                                          \
	static const struct runtime id = {#id, its_title, .recognise = untraceable_recognise_##id, \
					  .plan = untraceable_plan_##id};                          \
	RUNTIME(id)

REFUSED(bun, "Bun", untraceable_is_bun(image),
	"gcbpf has no table for its collector, JavaScriptCore's, and its releases are stripped; "
	"BUN_JSC_logGC=1 makes it log its collections");

REFUSED(erlang, "Erlang",
	image_exports(image, "enif_make_atom") && image_exports(image, "erl_start"),
	"each of its processes collects its own heap while the others run, so there is no pause of "
	"the whole; erlang:system_monitor/2 reports long collections");

REFUSED(graalvm, "GraalVM native image", image_section(image, ".svm_heap", &(struct section){0}),
	"its collector is compiled into each program, and is not HotSpot's; -XX:+PrintGC makes it "
	"log its collections");

REFUSED(openj9, "OpenJ9", image_exports(image, "J9_CreateJavaVM"),
	"gcbpf has no table for its collectors, which are not HotSpot's; -verbose:gc makes it log "
	"its collections");

REFUSED(pypy, "PyPy", image_exports(image, "pypy_setup_home"),
	"gcbpf has no table for its collector, which is not CPython's; PYPYLOG=gc:FILE makes it "
	"log its collections");
