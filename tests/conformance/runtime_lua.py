"""Lua with symbols, against a clock around its collector."""
from functools import partial

from conformance.harness import WORKLOADS, Build, assert_spans_agree
from support.build import c_program

# Lua calls its collector for each of these allocations, and the collector declines.
STOPPED = "collectgarbage('stop') for _ = 1, 50000 do local _ = {} end collectgarbage('restart')"
FINALIZER = "setmetatable({}, {__gc = function() for _ = 1, 1000 do local _ = {} end end})"
# With a small heap, most minor collections would be shorter than a few traps.
BALLAST = "if not ballast then ballast = {} for i = 1, 100000 do ballast[i] = {} end end"


def command(chunks, folder):
    return [c_program(WORKLOADS / "lua_host.c", "-Wl,--wrap=luaC_step,--wrap=luaC_fullgc",
                      "-l:liblua5.4.a", "-lm"), *chunks]


def check(process, account):
    assert_spans_agree(process, "stall", account.details["stalls_ns"])


BUILDS = [Build(f"lua-5.4-{name}", "lua", partial(command, chunks), 8, check=check)
          for name, chunks in [
              ("symbols", []), ("stopped", [STOPPED, FINALIZER]),
              ("generational", ["collectgarbage('generational')", BALLAST, STOPPED, FINALIZER])]]
