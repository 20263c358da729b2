/* Lua 5. The collector's functions are internal, so only a build with symbols can be traced. */
#include <string.h>

#include "resolve/emulated.h"
#include "resolve/locate.h"
#include "resolve/tail.h"

#define VERSION_MARK "$LuaVersion: Lua "
#define MOST_ENDS 8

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

/* A function's first branch, and the straight run from its target to a return. */
struct idle_path {
	const struct decoded *test, *first, *last;
};

static bool lua_find_idle_path(const GArray *code, struct idle_path *idle)
{
	*idle = (struct idle_path){0};
	code_for_each(at, code) {
		if (!idle->test && at->flow != FLOW_NEXT)
			idle->test = at;
		else if (idle->test && at->address == idle->test->target)
			idle->first = at;
		if (idle->first && at->flow != FLOW_NEXT && !at[-1].checks_canary) {
			idle->last = at;
			return idle->test->flow == FLOW_BRANCH && at->flow == FLOW_RETURN;
		}
	}
	return false;
}

/*
 * While the collector is stopped, as it is in a finalizer, Lua up to 5.4.4 calls luaC_step for
 * every allocation, and it returns at once. So the probes go only on the paths that do work.
 */
static bool lua_add_working_steps(struct planner *planner)
{
	struct hook hooks[1 + MOST_ENDS] = {
		{"step begins", .found_as = "luaC_step, if the collector is running",
		 .steps = {BEGIN(SPAN_STALL, TEXT("step"), .flags = STEP_NESTS)}}};
	g_autoptr(GArray) code = NULL;
	struct function function;
	struct symbol set_debt;
	struct idle_path idle;
	size_t count = 1;

	if (!locate_symbol(planner->image, "luaC_step", &function) ||
	    !image_symbol(planner->image, "luaE_setdebt", &set_debt))
		return false;
	code = code_function(planner->image, function.address, function.size);
	if (!lua_find_idle_path(code, &idle))
		return false;
	code_for_each(at, code) {
		bool runs_in = at + 1 == idle.first && at->flow == FLOW_NEXT;
		bool jumps_in =
			at->target >= idle.first->address && at->target <= idle.last->address;

		if (at == idle.test || (at >= idle.first && at <= idle.last))
			continue;
		/* A path that no one instruction ends, or that begins twice, needs the returns. */
		if ((at->flow == FLOW_BRANCH && jumps_in) ||
		    (at + 1 == idle.first && (at->flow == FLOW_BRANCH || at->flow == FLOW_CALL)) ||
		    (at->flow != FLOW_CALL && at->target >= function.address &&
		     at->target <= idle.test[1].address))
			return false;
		if (!runs_in && !jumps_in && !code_is_exit(code, at))
			continue;
		if (count > MOST_ENDS ||
		    (at->flow == FLOW_JUMP && !jumps_in && at->target != set_debt.address))
			return false;
		hooks[count++] = (struct hook){"step ends", .address = at->address,
					       .found_as = "the end of a path that does work",
					       .steps = {END(SPAN_STALL)}};
	}
	hooks[0].address = emulated_forward(code, idle.test + 1, 0);
	return count > 1 && planner_add(planner, hooks, count);
}

static void lua_plan(struct planner *planner)
{
	lua_read_version(planner);
	if (!tail_add_span(planner, "luaC_fullgc", SPAN_PAUSE, "full", 1) ||
	    !(lua_add_working_steps(planner) ||
	      tail_add_span(planner, "luaC_step", SPAN_STALL, "step", 2)))
		planner_refuse(planner, "it is stripped; install its debug symbols (on Debian, its "
					"-dbgsym package), or rebuild it with gcbpf.h");
}

static const struct runtime lua = {
	.name = "lua",
	.title = "Lua",
	.works_in_spans = true,
	.recognise = lua_recognise,
	.plan = lua_plan,
};
RUNTIME(lua);
