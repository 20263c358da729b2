"""Ruby and CPython on arm64. Emulation makes gcbpf slow to start, so one run serves all three."""
import json

from conformance.harness import WORKLOADS, cycles
from conformance.test_script_stacks import as_backtrace, assert_same_stacks, ruby
from support.paths import PYTHON
from support.processes import counts

FREE_THREADED = "/opt/python3.14t/bin/python3"


def test_counts_names_settings_and_stacks(run):
    targets = [run.target(*command) for command in (
        [PYTHON, WORKLOADS / "stacks.py"], [FREE_THREADED, WORKLOADS / "stacks.py"],
        ruby("debian"))]
    tracer = run.trace("-p", ",".join(str(target.pid) for target in targets), "--json")
    noted = [[(name, as_backtrace(stack)) for call in ("wander(20)", "replace_code(2)")
              for name, stack in json.loads(target.ask(call))] for target in targets]
    majors = len(json.loads(targets[2].ask("hoard")))
    by_pid = {process["pid"]: process for process in tracer.stop().totals["processes"]}
    plain, free, gem = processes = [by_pid[target.pid] for target in targets]
    for process in processes:
        print(counts(process), cycles(process), process.get("settings"), process.get("heap"))
    for process, own in zip(processes, noted):
        assert process["unmatched"] == 0
        assert_same_stacks(process["triggers"], own)

    count = len(noted[0])
    assert cycles(plain) == cycles(free) == {("generation 0", "gc.collect()"): count}
    assert counts(plain) == {"generation 0": count}
    assert counts(free) == {"generation 0": 2 * count, "generation 0/time to safepoint": 2 * count}
    assert counts(plain, "stall") == {"callback": 2 * count}
    assert plain["settings"]["threshold0"] == 700 and free["settings"]["gc.isenabled"] == 0

    # Ruby makes a minor collection that is asked for a major one, if that is due.
    assert cycles(gem)["minor", "method"] + cycles(gem)["major", "method"] == len(noted[2])
    assert cycles(gem)["major", "newobj"] == majors
    assert gem["settings"]["RUBY_GC_HEAP_GROWTH_FACTOR"] == 1.8
    assert gem["heap"]["live_objects"] > 10_000
