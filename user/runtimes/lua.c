/* Lua 5. The collector's functions are internal, so only a build with symbols can be traced. */
#include <string.h>

#include "resolve/tail.h"

#define VERSION_MARK "$LuaVersion: Lua "

static bool lua_recognise(const struct planner *planner)
{
	return image_symbol(planner->image, "lua_ident", NULL);
}

static void lua_read_version(struct planner *planner)
{
	const char *text = NULL;
	struct symbol ident;

	if (image_symbol(planner->image, "lua_ident", &ident))
		text = image_string(planner->image, ident.address);
	if (!text || !g_str_has_prefix(text, VERSION_MARK))
		return;
	text += strlen(VERSION_MARK);
	planner_set_version(planner, "%.*s", (int)strspn(text, G_CSET_DIGITS "."), text);
}

static void lua_plan(struct planner *planner)
{
	lua_read_version(planner);
	if (!tail_add_span(planner, "luaC_fullgc", SPAN_PAUSE, "full", 1) ||
	    !tail_add_span(planner, "luaC_step", SPAN_STALL, "step", 2))
		planner_refuse(planner, "it is stripped; install its debug symbols (on Debian, its "
					"-dbgsym package), or rebuild it with gcbpf.h");
}

static const struct runtime lua = {
	.name = "lua",
	.title = "Lua",
	.recognise = lua_recognise,
	.plan = lua_plan,
};
RUNTIME(lua);
