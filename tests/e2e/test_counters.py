"""Per-object events are counted in the target. They must be exact however it lives and dies."""
import os
import signal

import pytest

from support.build import c_program
from support.kernel import folds_at_exit, is_patched
from support.processes import counts, wait_for


def plugin(name):
    return c_program("plugin.c", "-shared", "-fPIC", name=name)


def command():
    return c_program("counted.c"), plugin("kept.so"), plugin("unloaded.so")


@pytest.fixture
def target(run):
    return run.target(*command())


def launch(run, lines):
    feeder = run.target("printf", r"%s\n", *lines, ready=None)
    return run.gcbpf("--json", "--", *command(), stdin=feeder.stdout)


def allocs(process):
    assert process["allocs"]["bytes"] == 24 * process["allocs"]["count"]
    assert process["types"]["shared"]["objects"]["count"] == process["allocs"]["count"]
    return process["allocs"]["count"]


def so_far(tracer):
    return sum(process.get("allocs", {}).get("count", 0)
               for line in tracer.lines for process in line["processes"])


@pytest.mark.parametrize("ending", ["gcbpf stops", "target exits"])
def test_ended_and_idle_threads(run, target, ending):
    tracer = run.trace("-p", target.pid, "--json", "-i", 100)
    for line in ("count 7", "ended 300", "idle 200"):  # more threads than there are slots
        target.ask(line)
    if ending == "gcbpf stops":
        tracer.stop()
    target.finish()
    assert allocs(tracer.finish().process) == 500_007


def test_the_live_view_follows_an_idle_target_and_survives_kill(run, target):
    tracer = run.trace("-p", target.pid, "--json", "-i", 0.05)
    target.ask("count 5000")
    wait_for(lambda: so_far(tracer) == 5000, "the counts")
    target.ask("count 11")
    target.send_signal(signal.SIGKILL)
    assert allocs(tracer.finish().process) == 5011


@pytest.mark.parametrize("fatal", ["SIGKILL", "SIGTERM", "SIGABRT"])
@pytest.mark.parametrize("threads", [0, 200])
def test_a_fatal_signal_loses_nothing_and_a_harmless_one_ends_nothing(run, fatal, threads):
    target = run.target("prlimit", "--core=0", *command())
    tracer = run.trace("-p", target.pid, "--json", "-i", 100)
    target.ask(f"idle {threads}")
    for harmless in (signal.SIGWINCH, signal.SIGSTOP, signal.SIGCONT):
        target.send_signal(harmless)
    target.ask("count 7")
    target.send_signal(getattr(signal, fatal))
    assert allocs(tracer.finish().process) == 1000 * threads + 7


def test_two_tracers_and_late_attach(run, target):
    target.ask("count 1")
    first = run.trace("-p", target.pid, "--json")
    target.ask("count 20")
    second = run.trace("-p", target.pid, "--json")
    target.ask("count 300")
    first.stop()
    target.ask("count 4000")
    second.stop()
    assert (allocs(first.process), allocs(second.process)) == (320, 4300)
    assert second.process["live"] == "since_attach"
    assert second.process["memory"] == {"arena": {"reserved": 1 << 20, "committed": 8192,
                                                  "used": 60}}
    assert not is_patched(target.pid)


@pytest.mark.parametrize("scope", ["-p", "--"])
def test_a_forked_child_counts_from_zero(run, target, scope):
    lines = ["count 5", "fork 70", *["_fork 900"] * folds_at_exit(), "count 1"]
    if scope == "-p":
        tracer = run.trace("-p", target.pid, "--json")
        target.ask(lines[0])
        for children, line in enumerate(lines[1:-1], 1):
            target.say(line.replace(" ", " -"))  # with -p, a child is hooked a little late
            wait_for(lambda: tracer.err.count("Attached to") == children, "the child")
            wait_for(lambda: os.killpg(target.pid, signal.SIGCONT) or target.has_said(), "its end")
            target.hear()
        target.ask(lines[-1])
        target.finish()
    else:
        tracer = launch(run, lines)
    totals = tracer.finish().totals
    found = sorted(allocs(process) for process in totals["processes"] if "allocs" in process)
    # Where the kernel cannot read counters at exit, a child may end, or be past its destructors,
    # before its probes are in. Either is told of.
    too_late = [process for process in totals["processes"] if "allocs" not in process]
    assert all(process["unobserved_ns"] > 0 for process in too_late)
    was_missed = (scope == "--" and not folds_at_exit()
                  and totals.get("missed_processes", 0) + len(too_late) == 1)
    assert found == ([6] if was_missed else [6, 70, 900][:len(lines) - 1])


def test_libraries_loaded_and_unloaded(run):
    lines = ["count 1", "load 20", "cycle 300", "cycle 4000", "load 50000"]
    process = launch(run, lines).finish().process
    assert allocs(process) == 54321
    assert counts(process) == {"plugin": 4}
    assert set(process["memory"]) == {"arena", "plugin"}


def test_unnamed_types_and_overflow_are_unknown(run):
    process = run.gcbpf("--json", "--", c_program("script.c"),
                        *"repeat 700 object type# 8 done".split()).finish().process
    assert len(process["types"]) == 512
    assert process["types"]["unknown"]["objects"]["count"] == 700 - 511


def test_values(run, target):
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("values")
    target.ask("unnamed 3")
    process = tracer.stop().process
    assert {name: value.get("last") for name, value in process["values"].items()} == {
        "mark": None, "int": -5000000000, "float": 0.25, "bool": True, "string": 'a "b"',
        "null": None, "ints": [-i for i in range(32)], "floats": [0.5, -2],
        "bools": [True, False, True], "strings": ["eden", "old"]}
    assert (process["values"]["mark"]["count"], process["values"]["ints"]["length"]) == (2, 100)
    assert process["types"]["unknown"]["objects"]["bytes"] == 3


@pytest.mark.parametrize("chosen, keys", [
    ("allocs", {"allocs", "memory"}), ("Types", {"types"}), ("values,chunks", {
        "values", "allocs", "memory"}), ("all", {"allocs", "memory", "types", "values"})])
def test_events_chooses_the_classes(run, target, chosen, keys):
    tracer = run.trace("-p", target.pid, "--json", "--events", chosen)
    target.ask("count 5")
    target.ask("values")
    assert keys == {"allocs", "memory", "types", "values"} & set(tracer.stop().process)


def test_a_class_that_is_off_leaves_the_target_as_it_was(run):
    target = run.target(c_program("counted.c"))
    tracer = run.trace("-p", target.pid, "--json", "--events", "values")
    target.ask("count 10")
    assert is_patched(target.pid) == {"code"}
    assert "allocs" not in tracer.stop().process
    both = run.trace("-p", target.pid, "--json")
    assert is_patched(target.pid) == {"code", "semaphores"}
    both.stop()
