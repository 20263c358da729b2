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
	long start_ns = timing_now_ns();

	__real_luaC_step(state);
	timing_add(&stalls, start_ns);
}

void __wrap_luaC_fullgc(lua_State *state, int is_emergency)
{
	long start_ns = timing_now_ns();

	__real_luaC_fullgc(state, is_emergency);
	timing_add(&pauses, start_ns);
}

int main(void)
{
	lua_State *state = luaL_newstate();
	char line[32];

	luaL_openlibs(state);
	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		pauses = stalls = (struct tally){0};
		for (long round = strtol(line, NULL, 10); round > 0; round--)
			if (luaL_dostring(state, "kept = {} for i = 1, 300000 do "
						 "kept[i % 50000] = {i} end collectgarbage()"))
				return 1;
		printf("{\"pauses\": %ld, \"pause_ns\": %ld, \"stalls\": %ld, \"stall_ns\": %ld}\n",
		       pauses.count, pauses.sum_ns, stalls.count, stalls.sum_ns);
	}
	lua_close(state);
	return 0;
}
