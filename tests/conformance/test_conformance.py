"""Every build against its own account. With -s, each prints its row for docs/runtimes.md."""
import contextlib

import pytest

from conformance.harness import TotalsDiffer, assert_agrees, builds, measure

ATTEMPTS = 5


def compare(run, build):
    process, account = measure(run, build)
    pauses = build.measured(process)
    print(f"\n| {build.name} | {pauses['count']:,} of {account.pauses:,} "
          f"| {pauses['sum_ns'] / 1e6:.1f} | {account.pause_ns / 1e6:.1f} "
          f"| {pauses['sum_ns'] / account.pause_ns - 1:+.1%} |")
    assert process["runtime"] == build.runtime
    assert process["unmatched"] == 0
    assert_agrees(pauses, account.pauses, account.pause_ns)
    if build.check:
        build.check(process, account)


@pytest.mark.parametrize("build", [
    pytest.param(build, id=build.name, marks=[pytest.mark.wide] if build.wide else [])
    for build in builds()])
def test_agrees_with_the_runtime(run, build):
    """The two clocks are read microseconds apart, and a busy machine can preempt a thread between
    them. So a total that differs is measured again. Any other difference fails at once."""
    for _ in range(ATTEMPTS - 1):
        with contextlib.suppress(TotalsDiffer):
            return compare(run, build)
    compare(run, build)
