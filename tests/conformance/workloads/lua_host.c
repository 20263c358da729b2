/* Lua keeps no account, so the linker's --wrap puts a clock around its collector. */
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>
#include <stdlib.h>

#include "timing.h"

static struct tally pauses, stalls;

void __real_luaC_step(lua_State *state);
void __wrap_luaC_step(lua_State *state);
void __real_luaC_fullgc(lua_State *state, int is_emergency);
void __wrap_luaC_fullgc(lua_State *state, int is_emergency);

void __wrap_luaC_step(lua_State *state)
{
	int is_running = lua_gc(state, LUA_GCISRUNNING) == 1;
	long start_ns = timing_now_ns();

	__real_luaC_step(state);
	if (is_running)
		timing_add(&stalls, start_ns);
}

void __wrap_luaC_fullgc(lua_State *state, int is_emergency)
{
	long start_ns = timing_now_ns();

	__real_luaC_fullgc(state, is_emergency);
	timing_add(&pauses, start_ns);
}

/* Each argument is a chunk to run before a round. */
int main(int argc, char **argv)
{
	lua_State *state = luaL_newstate();
	char line[32];

	luaL_openlibs(state);
	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		pauses = stalls = (struct tally){0};
		for (long round = strtol(line, NULL, 10); round > 0; round--) {
			for (int i = 1; i < argc; i++)
				if (luaL_dostring(state, argv[i]))
					return 1;
			if (luaL_dostring(state, "kept = {} for i = 1, 300000 do "
						 "kept[i % 50000] = {i} end collectgarbage()"))
				return 1;
		}
		printf("{\"pauses\": %ld, \"pause_ns\": %ld, \"stalls\": %ld, \"stall_ns\": %ld}\n",
		       pauses.count, pauses.sum_ns, stalls.count, stalls.sum_ns);
	}
	lua_close(state);
	return 0;
}
