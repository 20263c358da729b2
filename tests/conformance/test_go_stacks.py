"""Go's triggers against runtime.Callers, and its late and allocating goroutines."""
import collections
import json

import pytest

from conformance.runtime_go import VARIANTS, VERSIONS, program

IN_CI = ("1.19", "pie"), ("1.19", "profiled")


def builds(*pairs):
    return pytest.mark.parametrize("version, variant", [
        pytest.param(*pair, marks=[] if pair in IN_CI else pytest.mark.wide)
        for pair in dict.fromkeys(pairs)])


each_version = builds(*((version, "pie") for version in VERSIONS))


def traced(run, version, variant, line, *options):
    target = run.target(program(version, variant, "stacks.go"))
    tracer = run.trace("--json", "-p", target.pid, *options)
    own = json.loads(target.ask(line))
    target.finish()
    return own, tracer.finish().process


def names(origin):
    return [call["function"] for call in origin["stack"]]


def below_the_request(stack):
    """The calls from the line that asks both for a collection and for runtime.Callers."""
    first = next(index for index, call in enumerate(stack)
                 if call["function"] in ("main.collect", "main.release"))
    return tuple(f"{call['function']} {call['file']}:{call['line']}" for call in stack[first:])


@builds(*((version, "pie") for version in VERSIONS),
        *((version, variant) for version in ("1.19", "1.21", "1.26") for variant in VARIANTS))
def test_every_request_has_the_stack_of_runtime_callers(run, version, variant, times=1000):
    own, process = traced(run, version, variant, f"explicit {times}")
    found = collections.Counter()
    for trigger in process["triggers"]:
        assert (trigger["explicit"], trigger["cause"]) == (True, "forced")
        assert names(trigger)[:2] == ["runtime.gcStart", "runtime.GC"]
        found[below_the_request(trigger["stack"])] += trigger["count"]
    assert found == {tuple(json.loads(stack)): count for stack, count in own["stacks"].items()}
    assert sum(found.values()) == times


@each_version
def test_a_request_that_starts_no_cycle_is_not_counted(run, version, variant):
    own, process = traced(run, version, variant, "crowd 10")
    assert sum(trigger["count"] for trigger in process["triggers"]) == own["cycles"]
    assert {names(trigger)[2] for trigger in process["triggers"]} == {"main.crowd.func1"}


@builds(*((version, variant) for version in VERSIONS for variant in ("pie", "profiled")))
def test_allocators_are_named_in_proportion(run, version, variant):
    own, process = traced(run, version, variant, "allocate 1000", "--events", "allocs")

    def culprit(origin):
        return next((name for name in names(origin) if name.startswith("main.")), None)

    assert {(trigger["explicit"], trigger["cause"], culprit(trigger))
            for trigger in process["triggers"] if culprit(trigger) != "main.large"} == {
                (False, "heap goal", "main.small")}
    assert ("MemProfileRate" in process["settings"]) == (variant == "profiled")
    allocated = collections.Counter()
    for origin in process["allocation_stacks"]:
        allocated[culprit(origin)] += origin["bytes"]
    assert allocated["main.small"] == pytest.approx(0.75 * own["bytes"], rel=0.35)
    assert allocated["main.large"] == pytest.approx(0.25 * own["bytes"], rel=0.35)


def read_constants(target):
    """A probe cannot read a page that is not resident, and then leaves the callers unknown."""
    with open(f"/proc/{target.pid}/maps") as maps, open(f"/proc/{target.pid}/mem", "rb", 0) as mem:
        for line in maps:
            if " r--p " in line and "/" in line:
                start, end = (int(edge, 16) for edge in line.split()[0].split("-"))
                mem.seek(start)
                mem.read(end - start)


@each_version
@pytest.mark.parametrize("work, innermost, callers", [
    ("upload", "sha512.block", ["crypto/sha512.Sum512", "main.upload"]),
    pytest.param("search", "indexbyte", ["bytes.IndexByte", "main.search"],
                 marks=pytest.mark.wide)])
def test_a_late_goroutine_is_named_in_its_assembly(run, version, variant, work, innermost, callers):
    """The first keeps data in the frame pointer, and the second has no frame."""
    target = run.target(program(version, variant, "stacks.go"))
    read_constants(target)
    tracer = run.trace("--json", "-p", target.pid)
    target.ask(f"{work} 5")
    stack = names(tracer.stop().process["late"][0])
    assert innermost in stack[0].lower()
    assert stack[-4:] == [*callers, "main.late.func1", "runtime.goexit"]


@each_version
def test_a_process_that_exits_at_once_keeps_its_names(run, version, variant):
    target = run.target(program(version, variant, "stacks.go"))
    tracer = run.trace("--json", "-p", target.pid)
    target.say("last")
    (trigger,) = tracer.finish().process["triggers"]
    assert names(trigger) == ["runtime.gcStart", "runtime.GC", "main.main", "runtime.main",
                              "runtime.goexit"]
