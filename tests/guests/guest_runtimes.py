"""Counts of pauses against each runtime's own. Emulated traps are too slow to compare totals."""
import dataclasses

import pytest

from conformance.harness import builds, measure

BUILDS = {build.name: build for build in builds()}


@pytest.mark.parametrize("name", ["hotspot-17-g1", "go-1.19-plain", "node-system",
                                  "ruby-3.1-debian"])
def test_every_pause_is_counted(run, name):
    build = dataclasses.replace(BUILDS[name], rounds=BUILDS[name].rounds // 3)
    process, account = measure(run, build)
    assert process["pauses"]["count"] == account.pauses > 0
    assert process["unmatched"] == 0
