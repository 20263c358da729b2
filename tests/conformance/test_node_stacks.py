"""The triggers of Node.js and Deno, against the stacks of V8's own errors."""
import json
import math
import shutil
from collections import Counter

import pytest

from conformance.harness import WORKLOADS
from conformance.runtime_node import DENO_VERSIONS, deno, node

VERSIONS = [None, pytest.param(24, marks=[pytest.mark.wide, pytest.mark.ci]),
            *(pytest.param(version, marks=pytest.mark.wide)
              for version in (18, 22, "24-stripped", 25, 26, *DENO_VERSIONS))]


def top_eight(trigger):
    return tuple((call["function"], call.get("file", ""), call.get("line", 0))
                 for call in trigger["stack"][:8])


@pytest.mark.parametrize("version", VERSIONS)
def test_stacks_agree_although_code_is_freed_and_the_process_vanishes(run, version):
    own_path = run.folder / "own.json"
    # Only Node.js keeps all positions unasked, and those of Deno 2.1's Maglev are not read.
    words = (deno(version, "--expose-gc", "--no-enable-lazy-source-positions",
                  *["--no-maglev"] * (version == "2.1")) if version in DENO_VERSIONS
             else [*node(version), "--expose-gc"])
    script = shutil.copy(WORKLOADS / "stacks.js", run.folder / "stacks.cjs")
    target = run.target(*words, script, own_path, "vanish")
    tracer = run.trace("-p", target.pid, "--json")
    target.say(1000)
    ours = Counter()
    for trigger in tracer.finish().process["triggers"]:
        assert trigger["explicit"] == (trigger["cause"] == "testing")
        if trigger["explicit"]:
            # V8's error is made before the call of gc(), which has no file.
            trigger["stack"] = [call for call in trigger["stack"] if call != {"function": "gc"}]
            ours[top_eight(trigger)] += trigger["count"]
    own = Counter(tuple(map(tuple, stack)) for stack in json.loads(own_path.read_text()))
    assert ours.total() == own.total() == 1000
    assert (ours & own).total() >= 990, (ours - own, own - ours)
    names = {function for stack in own for function, _, _ in stack} | {"unknown"}
    assert {function for stack in ours for function, _, _ in stack} <= names


def test_sampled_scavenges_give_the_shares_of_allocation(run):
    target = run.target(*node(None), "--max-semi-space-size=1", WORKLOADS / "allocators.js")
    tracer = run.trace("-p", target.pid, "--json")
    target.ask(400_000)
    process = tracer.stop().process
    counts, variance = Counter(), 0
    for trigger in process["triggers"]:
        assert not trigger["explicit"]
        functions = [call["function"] for call in trigger["stack"]]
        counts[next((name for name in functions if name in ("much", "little")), None)] += (
            trigger["count"])
        variance += trigger["count"] ** 2 / trigger["samples"]
    # The odds vary from sample to sample, which at most doubles the variance.
    deviation = math.sqrt(2 * variance)
    assert sum(trigger["samples"] for trigger in process["triggers"]) < process["cycles"]
    assert abs(counts.total() - process["cycles"]) <= 5 * deviation
    assert abs(counts["much"] - 0.75 * process["cycles"]) <= 5 * deviation
    assert counts["much"] > counts["little"] > counts[None]
