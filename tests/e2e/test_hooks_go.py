"""Users' own hooks on Go functions, whose stacks grow and whose goroutines change threads."""
import pytest

from conformance.runtime_go import compiled
from support.paths import PROGRAMS
from support.processes import counts, spans

CALLS = 400
COLLECT = "main.(*heap).collect"
DEFINITION = f"""
[pause]
function = {COLLECT}
name = arg1
names = young, old
heap_before = arg0->0
heap_after = 96
count = freed, result

[phase mark]
function = main.mark
"""


@pytest.fixture(params=[("1.19",), ("1.19", "-ldflags=-s -w"),
                        pytest.param(("1.26", "-buildmode=pie"), marks=pytest.mark.wide)], ids=str)
def traced(run, request):
    version, *flags = request.param
    program = compiled(version, [PROGRAMS / "hooked.go"], *flags, has_c=False)

    def trace(work, *options):
        target = run.target(program, work, CALLS)
        tracer = run.trace("-p", target.pid, "--json", *options)
        target.finish()
        assert target.returncode == 0
        (process,) = (each for each in tracer.finish().totals["processes"]
                      if each["runtime"] != "go")
        assert process["unmatched"] == 0
        return process
    return trace


@pytest.mark.parametrize("function, levels", [("closure", 1), ("large", 1), ("recurses", 9)])
def test_each_call_counts_once(traced, function, levels):
    name = f"main.{function}"
    process = traced(function, "--hook", name)
    assert process["pauses"]["count"] == CALLS
    assert counts(process) == {"/".join([name] * (level + 1)): CALLS for level in range(levels)}


def test_a_begin_and_an_end_pair_within_a_goroutine(traced):
    process = traced("collect", "--explain", "--begin", "main.mark", "--end", "main.finish%return")
    assert counts(process) == {"main.mark": CALLS}


def test_a_definition_with_many_goroutines_at_once(traced, tmp_path):
    (tmp_path / "toy.ini").write_text(DEFINITION)
    process = traced("collect", "--hooks", tmp_path / "toy.ini")
    assert counts(process) == dict.fromkeys(["young", "young/mark", "old", "old/mark"], CALLS // 2)
    assert spans(process)["old/mark"]["min_ns"] >= 50e6
    assert process["counts"] == {"freed": 3 * CALLS}
    assert process["heap"]["reclaimed"] == 4000 * CALLS


def test_too_many_goroutines_are_counted_as_lost(run):
    target = run.target(compiled("1.19", [PROGRAMS / "hooked.go"], has_c=False), "collect", 4200)
    tracer = run.trace("-p", target.pid, "--json", "--hook", COLLECT)
    target.finish()
    final = tracer.finish().lines[-1]
    (process,) = (each for each in final["processes"] if each["runtime"] == "custom")
    assert process["pauses"]["count"] == 4096
    assert final["lost"] >= 4200 - 4096
