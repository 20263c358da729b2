"""CPython against gc.callbacks."""
from collections import Counter

from conformance.harness import WORKLOADS, Build
from support.paths import PYTHON
from support.processes import counts


def check(process, account):
    generations = Counter(f"generation {number}" for number in account.details["generations"])
    assert counts(process) == generations
    assert process["counts"]["collected"] == account.details["collected"] > 0
    assert process["cycles"] == account.pauses


BUILDS = [
    Build("cpython-3.11-debian", "cpython", lambda folder: [PYTHON, WORKLOADS / "cycles.py"], 16,
          check=check, bench=True),
]
