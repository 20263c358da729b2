"""A collector that is fine by itself, but is held up from outside."""
import contextlib
import os
import statistics
import time

import pytest

from findings.harness import account, kinds
from support import injection
from support.kernel import Cgroup

pytestmark = pytest.mark.wide
ONE_CPU = ("taskset", "-c", min(os.sched_getaffinity(0)))


def collecting_now_and_then(run, victim, *troubles):
    """Its own work takes 2% of the time. Returns its totals."""
    rest = 50 * statistics.median(timed(victim, rest=0.2) for _ in range(5))
    tracer = run.trace("-p", victim.target.pid, "--explain", "--json")
    with contextlib.ExitStack() as stack:
        for trouble in troubles:
            stack.enter_context(trouble)
        for _ in range(6):
            timed(victim, rest)
    process = tracer.stop().process
    print(account(process))
    return process


def timed(victim, rest):
    """After a rest its heap has left the CPU's caches, and a collection takes longer."""
    time.sleep(rest)
    start = time.monotonic()
    victim.target.ask()
    return time.monotonic() - start


@contextlib.contextmanager
def weighted(pid):
    with Cgroup("cpu") as group:
        group.favour(100)  # five times the weight of all its competitors
        group.add(pid)
        yield


def test_a_busy_host_is_cured_by_a_higher_weight(run):
    victim = injection.MarkSweep(run, prefix=ONE_CPU)
    sick = collecting_now_and_then(run, victim, injection.competitors(run, ONE_CPU))
    assert kinds(sick) == ["cpu_contention"] and "CPU weight" in sick["findings"][0]["advice"]
    cured = collecting_now_and_then(run, victim, injection.competitors(run, ONE_CPU),
                                    weighted(victim.target.pid))
    assert "cpu_contention" not in kinds(cured)
    assert cured["pauses"]["sum_ns"] < sick["pauses"]["sum_ns"] / 2
