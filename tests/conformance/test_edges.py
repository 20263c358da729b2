"""The parts of a collection that lie beside its pause."""
import pytest

from conformance import runtime_boehm, runtime_cpython
from conformance.harness import Build, measure
from support.paths import PYTHON
from support.processes import counts, spans

SLEEPS_IN_CALLBACKS = """
import gc, sys, time
gc.disable()
gc.callbacks.append(lambda phase, info: time.sleep(0.1))
print("ready", flush=True)
for line in sys.stdin:
    print([gc.collect(0) for _ in range(3)], flush=True)
"""


@pytest.mark.parametrize("version", [
    None, *(pytest.param(each, marks=pytest.mark.wide) for each in ("3.8", "3.12", "3.14"))])
def test_cpythons_callbacks_are_stalls(run, version):
    python = runtime_cpython.conda(version) / "bin/python3" if version else PYTHON
    target = run.target(python, "-c", SLEEPS_IN_CALLBACKS)
    tracer = run.trace("-p", target.pid, "--json")
    target.ask()
    process = tracer.stop().process
    assert (counts(process), counts(process, "stall")) == ({"generation 0": 3}, {"callback": 6})
    assert spans(process, "stall")["callback"]["min_ns"] >= 10**8 > process["pauses"]["min_ns"]
    assert (process["cycles"], process["unmatched"]) == (3, 0)


@pytest.mark.parametrize("library", ["-l:libgc.a", "-lgc"])
def test_a_mark_that_boehm_gives_up_is_a_pause_and_no_cycle(run, library):
    process, account = measure(run, Build(
        "boehm", "boehm", runtime_boehm.program(library), 6,
        environment={"GC_ENABLE_INCREMENTAL": "1", "GC_PAUSE_TIME_TARGET": "5", "GC_MARKERS": "1"}))
    collections = account.details["collections"]
    assert (process["pauses"]["count"], process["unmatched"]) == (account.pauses, 0)
    assert process["cycles"] == counts(process, "stall")["finalize and start sweep"] == collections
