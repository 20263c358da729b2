"""Lua with symbols, against a clock around its collector."""
from conformance.harness import WORKLOADS, Build
from conformance.stalls import assert_stalls_agree
from support.build import c_program


def command(folder):
    return [c_program(WORKLOADS / "lua_host.c", "-Wl,--wrap=luaC_step,--wrap=luaC_fullgc",
                      "-l:liblua5.4.a", "-lm")]


BUILDS = [Build("lua-5.4-symbols", "lua", command, 8, check=assert_stalls_agree)]
