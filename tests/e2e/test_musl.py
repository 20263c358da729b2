"""Programs on musl, whose loader is its C library, and which lays out threads' storage its way."""
import pytest

from support import musl
from support.build import c_program
from support.processes import counts

pytestmark = pytest.mark.wide


def program(source, *flags):
    return c_program(source, *flags, compiler="musl-gcc")


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_command_is_traced_from_its_first_pause(run, flags):
    process = run.gcbpf("--json", "--", program("script.c", *flags), "pause", "first", 0, "thread",
                        "pause", "other", 0, "done").finish().process
    assert counts(process) == {"first": 1, "other": 1}
    assert process["unobserved_ns"] == 0


def test_a_runtime_in_a_library_is_traced_from_its_first_pause(run):
    process = run.gcbpf("--json", "--", musl.ruby() / "bin/ruby", "-e",
                        "GC.start; $stderr.puts \"cycles #{GC.count}\"").finish()
    assert f"cycles {process.process['cycles']}\n" in process.err
    assert process.process["unobserved_ns"] == 0


def test_waits_for_dlopen(run):
    target = run.target(program("late.c"), program("plugin.c", "-shared", "-fPIC"))
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("load")
    tracer.await_err("went unobserved")
    target.ask("run")
    assert counts(tracer.stop().process) == {"plugin": 1}
