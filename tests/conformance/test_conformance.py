"""Every build against its own account and its program's gaps. -s prints how well each agrees."""
import statistics

import pytest

from conformance import harness
from conformance.witnesses import SlowReader


def each_build(builds):
    return pytest.mark.parametrize("build", [
        pytest.param(build, id=build.name,
                     marks=[pytest.mark.wide] * build.wide + [pytest.mark.ci] * build.ci)
        for build in builds])


def assert_counted(build, process, account):
    assert process["runtime"] == build.runtime
    assert process["unmatched"] == 0
    assert process["pauses"]["count"] == account.pauses > 0


@each_build(harness.builds())
def test_agrees_with_the_runtime_and_the_program(run, build):
    """One batch is recorded, and one aggregated in the kernel as by default."""
    target = build.start_watched(run)
    process, account, preemption = harness.record(run, build, target)
    assert_counted(build, process, account)
    ours = build.comparable(process, account) if build.comparable else [
        pause["duration_ns"] for pause in harness.events(process, "pause")]
    differences = [one - own for one, own in zip(ours, account.each_ns)]
    print(f"\n{build.name}: {account.pauses} pauses, median {account.median_ns / 1e3:.1f} us, "
          f"median difference {statistics.median(differences) / 1e3:+.1f} us")
    harness.assert_each_agrees(ours, account.each_ns)
    harness.assert_felt(run, build, process, preemption)
    if build.check:
        build.check(process, account)

    process, account = harness.aggregate(run, build, target)
    assert_counted(build, process, account)
    if not build.comparable:
        harness.assert_histogram_agrees([process["pauses"]], account.each_ns)
    if build.check:
        build.check(process, account)
    harness.finish(target)


@each_build(build for build in harness.builds() if build.piped)
def test_agrees_with_the_program_when_the_log_blocks(run, build):
    with SlowReader(run.folder) as reader:
        target = build.start_watched(run, reader)
        process, account, preemption = harness.record(run, build, target,
                                                      reader.blocking(target.pid))
        assert_counted(build, process, account)
        harness.assert_felt(run, build, process, preemption)
        harness.finish(target)
