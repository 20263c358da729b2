/* Lua keeps no account, so the linker's --wrap puts a clock around its collector. */
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>

#include "timing.h"

static struct series pauses, stalls;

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
		timing_add_since(&stalls, start_ns);
}

void __wrap_luaC_fullgc(lua_State *state, int is_emergency)
{
	long start_ns = timing_now_ns();

	__real_luaC_fullgc(state, is_emergency);
	timing_add_since(&pauses, start_ns);
}

static int tick(lua_State *state)
{
	(void)state;
	timing_tick();
	return 0;
}

/* Each argument is a chunk to run before a round. */
int main(int argc, char **argv)
{
	lua_State *state = luaL_newstate();
	char line[32];

	luaL_openlibs(state);
	lua_register(state, "tick", tick);
	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		pauses.count = stalls.count = 0;
		for (long round = strtol(line, NULL, 10); round > 0; round--) {
			for (int i = 1; i < argc; i++)
				if (luaL_dostring(state, argv[i]))
					return 1;
			if (luaL_dostring(state, "kept = {} for i = 1, 300000 do "
						 "kept[i % 50000] = {i} tick() end "
						 "collectgarbage() tick()"))
				return 1;
		}
		timing_write_gaps();
		timing_print("{", "pauses_ns", &pauses);
		timing_print(", ", "stalls_ns", &stalls);
		puts("}");
	}
	lua_close(state);
	return 0;
}
