"""Each sickness that Go can have is found, and its advice cures it."""
import re

import pytest

from conformance.runtime_go import compiled
from findings.harness import (PROGRAMS, Case, check, check_fewer_threads, growth, kinds,
                              raising_the_limit, settings_in, throttled, watch)
from findings.service import gc_cpu
from support.injection import MEGABYTE

wide = pytest.mark.wide


def go(kind, sickness, version="1.19", held=20, rate=20, number=0, is_favoured=True, **more):
    return Case(kind, (compiled(version, [PROGRAMS / "sick.go"], has_c=False),),
                arguments=(sickness, held, rate, number), is_favoured=is_favoured, **more)


def at_the_limit(roll, **more):
    held = roll.randint(30, 60)
    return go("heap_at_limit", "churn", held=held, rate=roll.randint(60, 100), cost=gc_cpu,
              env={"GOMEMLIMIT": f"{held + 4}MiB"}, **more)


@pytest.fixture
def version(roll):
    return roll.choice(("1.19", "1.21", "1.24", "1.26"))


def test_a_live_heap_at_the_limit(run, roll):
    check(run, at_the_limit(roll, seconds=1.2))


@wide
def test_other_versions_at_the_limit(run, roll, version):
    check(run, at_the_limit(roll, version=version))


@wide
@pytest.mark.parametrize("options", [(), ("--explain",)])
def test_a_busy_host_does_not_outrank_the_cause(run, roll, version, options):
    for _ in range(8):
        run.target("sha1sum", "/dev/zero", ready=None)
    case = at_the_limit(roll, version=version, options=options, is_favoured=False)
    assert kinds(watch(run, case))[0] == "heap_at_limit"


@wide
def test_advice_fits_in_the_cgroup(run, roll, version):
    sick, cured = check(run, at_the_limit(roll, version=version, memory=160 * MEGABYTE))
    assert cured["heap"]["limit"] < sick["memory_limit"] == 160 * MEGABYTE


@wide
def test_no_size_is_advised_where_the_cgroup_has_no_room(run):
    case = go(None, "churn", held=60, rate=80, env={"GOMEMLIMIT": "64MiB"}, memory=80 * MEGABYTE)
    finding = watch(run, case)["findings"][0]
    assert (finding["kind"], settings_in(finding)) == ("heap_at_limit", [])
    assert re.search(r"cgroup's memory limit \(now 80 MB\)", finding["advice"])


@wide
@pytest.mark.parametrize("percent, held", [(100, 1), (100, 10), (20, 40)])
def test_a_small_heap(run, roll, version, percent, held):
    check(run, go("small_heap", "churn", version, held, roll.randint(500, 800),
                  env={"GOGC": percent}, cost=gc_cpu))


@wide
def test_explicit_collections(run, roll, version):
    check(run, go("explicit_collections", "explicit", version, roll.randint(20, 60),
                  number=roll.randint(5, 20), culprit="main.tidyUp", cost=gc_cpu))


@wide
def test_a_late_thread(run, roll, version):
    check(run, go("late_thread", "late", version, held=2, number=roll.randint(30, 60),
                  env={"GOMAXPROCS": 4}, culprit="main.checksum",
                  cost=lambda process: process["cost"]["paused_share"], seconds=3))


@wide
def test_a_leak(run, roll, version):
    check(run, go("leak", "leak", version, held=5, rate=60, number=roll.randint(2, 4),
                  culprit="heap profile", cost=growth, seconds=8))


@wide
def test_a_cpu_limit(run, roll, version):
    check(run, go("cpu_limit", "churn", version, roll.randint(20, 40), rate=150, cpus=0.05,
                  cost=throttled, seconds=3), raising_the_limit)


@wide
def test_more_threads_than_the_cpu_limit(run, version):
    check_fewer_threads(run, go("cpu_limit", "churn", version, 40, rate=2000, cpus=1,
                                env={"GOMAXPROCS": 8, "GOGC": 20}, seconds=3))
