"""Ruby and CPython on arm64, with few collections since each is emulated."""
import dataclasses
from functools import partial

import pytest

from conformance import runtime_ruby
from conformance.harness import WORKLOADS, cycles, measure
from conformance.test_script_stacks import assert_same_stacks, ruby, traced
from support.paths import PYTHON
from support.processes import counts

FREE_THREADED = "/opt/python3.14t/bin/python3"


@pytest.mark.parametrize("command", [
    lambda: [PYTHON, WORKLOADS / "stacks.py"], lambda: [FREE_THREADED, WORKLOADS / "stacks.py"],
    partial(ruby, "debian")], ids=["cpython", "free-threaded", "ruby"])
def test_stacks(run, command):
    assert_same_stacks(*traced(run, command, "wander(40)", "replace_code(2)", "vanish()"))


def test_a_free_threaded_collection_stops_twice(run):
    target = run.target(FREE_THREADED, WORKLOADS / "stacks.py")
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("descend(0, 5)")
    process = tracer.stop().process
    assert counts(process) == {"generation 0": 10, "generation 0/time to safepoint": 10}
    assert cycles(process) == {("generation 0", "gc.collect()"): 5}
    assert process["unmatched"] == 0 and process["settings"]["gc.isenabled"] == 0


def test_rubys_counts_names_and_heap(run):
    process, account = measure(run, dataclasses.replace(runtime_ruby.BUILDS[0], rounds=2))
    assert process["pauses"]["count"] == account.pauses > 0 == process["unmatched"]
    for kind in ("minor", "major"):
        assert counts(process)[kind] == account.details[kind]
    assert {"newobj", "method"} <= {cause for _, cause in cycles(process)}
    assert process["settings"]["RUBY_GC_HEAP_GROWTH_FACTOR"] == 1.8
    assert process["heap"]["live_objects"] > 10_000
