"""CPython against gc.callbacks. Emulation makes a trap slow, so the collections here are long."""
import json

from conformance.harness import assert_histogram_agrees
from support.paths import PYTHON
from support.processes import counts

WORKLOAD = """
import gc, json, time
gc.disable()
live, times, collected = [[] for _ in range(300_000)], [], []
gc.collect()
gc.callbacks.append(lambda phase, info: (times.append(time.monotonic_ns()),
                                         collected.append(info["collected"])))
print("ready", flush=True)
input()
for generation in [2] * 8 + [0]:
    garbage = [[] for _ in range(20_000)]
    garbage.append(garbage)
    del garbage
    gc.collect(generation)
print(json.dumps([[end - start for start, end in zip(times[::2], times[1::2])], sum(collected)]),
      flush=True)
input()
"""


def test_agrees_with_its_callbacks(run):
    target = run.target(PYTHON, "-c", WORKLOAD)
    tracer = run.trace("-p", target.pid, "--json")
    pauses_ns, collected = json.loads(target.ask())
    process = tracer.stop().process
    assert_histogram_agrees([process["pauses"]], pauses_ns)
    assert counts(process) == {"generation 2": 8, "generation 0": 1}
    assert counts(process, "stall") == {"callback": 18}
    assert process["counts"] == {"collected": collected}
