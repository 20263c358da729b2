"""HotSpot on arm64: counts, causes, heap, settings and stacks, against its log and its traces."""
import dataclasses

import pytest

from conformance import runtime_hotspot, test_hotspot_stacks as stacks
from conformance.harness import cycles, measure
from guests.arm64_programs import FOLDER


@pytest.fixture(autouse=True)
def classes_from_the_host(monkeypatch):
    for module in (runtime_hotspot, stacks):
        monkeypatch.setattr(module, "java_classes", lambda *_: FOLDER / "classes")


def test_counts_causes_heap_and_settings(run):
    build = dataclasses.replace(runtime_hotspot.build(17, "serial"), rounds=3)
    process, account = measure(run, build)
    assert process["pauses"]["count"] == account.pauses > 0
    assert cycles(process) == runtime_hotspot.logged_cycles(process, account.details)
    last = runtime_hotspot.STOPPING.findall(account.details)[-1]
    assert process["heap"]["after"] >> 20 == int(last[3])
    assert process["settings"]["-Xmx"] == 64 << 20


def test_triggers_through_warm_code(run):
    stacks.test_triggers_through_warm_code(run, 17, 100)
