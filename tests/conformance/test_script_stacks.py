"""The triggers of CPython and Ruby against the stacks that they give at the same places."""
import collections
import json
import math
from functools import partial
from pathlib import Path

import pytest

from conformance import runtime_cpython as cpython
from conformance.harness import WORKLOADS, stripped
from support.paths import PYTHON

WIDE = pytest.mark.wide


def python(version):
    return [cpython.conda(version) / "bin/python3", WORKLOADS / "stacks.py"]


def stripped_python(version):
    return ["env", f"PYTHONHOME={cpython.conda(version)}", stripped(python(version)[0]),
            WORKLOADS / "stacks.py"]


def embedded_python():
    return [cpython.embedding(next(Path("/usr/lib").glob("*/libpython3.11.so.1.0"))),
            WORKLOADS / "stacks.py"]


PYTHONS = [
    pytest.param(lambda: [PYTHON, WORKLOADS / "stacks.py"], id="cpython-debian"),
    pytest.param(embedded_python, id="cpython-debian-libpython", marks=WIDE),
    *(pytest.param(partial(python, version), id=f"cpython-{version}", marks=WIDE)
      for version in ("3.8", "3.9", "3.10", "3.12", "3.13", "3.14", "3.14t", "3.15")),
    *(pytest.param(partial(stripped_python, version), id=f"cpython-{version}-stripped", marks=WIDE)
      for version in ("3.8", "3.14")),
]


def frames(trigger):
    return tuple((call["function"], call["file"], call.get("line")) for call in trigger["stack"])


def tally(triggers, key):
    counts = collections.Counter()
    for trigger in triggers:
        counts[key(trigger)] += trigger["count"]
    return counts


def traced(run, command, *calls):
    """gcbpf's triggers, and the target's own (name, stack) of each collection."""
    target = run.target(*command())
    tracer = run.trace("-p", target.pid, "--json")
    own = [(name, tuple(map(tuple, stack)))
           for call in calls for name, stack in json.loads(target.ask(call))]
    target.finish()
    assert target.returncode == 0
    return tracer.finish().process["triggers"], own


def explicit(triggers):
    return [trigger for trigger in triggers if trigger["explicit"]]


@pytest.mark.parametrize("command", PYTHONS)
def test_each_explicit_collection_has_the_runtimes_own_stack(run, command):
    """Also in code that is freed at once, and in a process that exits with no more ado."""
    triggers, own = traced(run, command, "wander(1000)", "replace_code(40)", "vanish()")
    assert len(own) == 1121 and triggers == explicit(triggers)
    assert tally(triggers, frames) == collections.Counter(stack for _, stack in own)


@pytest.mark.parametrize("command", PYTHONS)
def test_samples_have_the_allocators_shares(run, command):
    triggers, own = traced(run, command, "allocate(100)")
    assert not explicit(triggers)
    triggers = [trigger for trigger in triggers if trigger["stack"]]
    assert {frames(trigger) for trigger in triggers} <= {stack for _, stack in own}
    for allocator in ("often", "seldom"):
        its = [trigger for trigger in triggers
               if allocator in (call["function"].split("#")[-1] for call in trigger["stack"])]
        count = sum(allocator in (call[0].split("#")[-1] for call in stack) for _, stack in own)
        # A sample of weight w has a variance of w(w - 1), and the weights vary.
        deviation = math.sqrt(sum(each["count"] * (each["count"] / each["samples"] - 1)
                                  for each in its))
        assert count > 5
        assert abs(sum(each["count"] for each in its) - count) <= 6 * deviation + 0.05 * count
    full = ("generation 2", "major")
    assert tally((each for each in triggers if each["name"] in full), frames) == (
        collections.Counter(stack for name, stack in own if name in full))


@pytest.mark.parametrize("command", PYTHONS)
def test_only_a_request_that_collects_is_explicit_in_cpython(run, command):
    triggers, own = traced(run, command, "refuse_then_allocate()", "ask_from_c()", "plain([])",
                           "gc.enable()")
    assert tally(explicit(triggers), lambda each: (each["cause"], frames(each))) == {
        ("PyGC_Collect()", own[-2][1]): 1, ("gc.collect()", own[-1][1]): 1}
