"""Each sickness that HotSpot can have is found, and its advice cures it."""
import contextlib
import dataclasses
import fcntl
import os
import time

import pytest

from conformance.runtime_hotspot import home
from findings.harness import (PROGRAMS, Case, check, check_fewer_threads, growth, kinds,
                              raising_the_limit, settings_in, throttled, watch)
from support import injection
from support.build import java_classes

wide = pytest.mark.wide


def java(kind, sickness, collector, *flags, version=17, held=20, rate=20, number=0, **more):
    program = (home(version) / "bin/java", "-cp", java_classes(PROGRAMS / "Sick.java"))
    return Case(kind, program, (f"-XX:+Use{collector}GC", *flags),
                ("Sick", sickness, held, rate, number), is_favoured=True, **more)


def heap(megabytes):
    return f"-Xmx{megabytes}m", f"-Xms{megabytes}m"


def each_collector(*collectors):
    return pytest.mark.parametrize("collector", collectors)


@pytest.fixture
def version(roll):
    return roll.choice((17, 21, 25))


@wide
@each_collector("Serial", "Parallel", "G1", "Z", "Shenandoah")
def test_explicit_collections(run, roll, version, collector):
    sick, _ = check(run, java("explicit_collections", "explicit", collector, *heap(512),
                              version=version, held=roll.randint(20, 60),
                              number=roll.randint(10, 30), culprit="tidyUp"))
    assert "DisableExplicitGC" not in str(sick["findings"])


@wide
@pytest.mark.parametrize("culprit", ["encode", None])
def test_direct_memory(run, roll, version, culprit):
    sick, _ = check(run, java(
        "direct_memory", "direct", roll.choice(("Serial", "Parallel", "G1")), *heap(256),
        f"-XX:MaxDirectMemorySize={roll.randint(16, 32)}m", version=version, held=10, rate=100,
        number=roll.randint(600, 1000), culprit=culprit))
    assert "DisableExplicitGC" not in str(sick["findings"])
    assert "explicit_collections" not in str(sick["findings"])


@wide
@pytest.mark.parametrize("culprit", ["render", None])
def test_humongous_objects(run, roll, version, culprit):
    check(run, java("large_objects", "humongous", "G1", *heap(160), version=version,
                    held=roll.randint(60, 80), number=roll.randint(600, 1500), culprit=culprit))


@wide
@pytest.mark.parametrize("culprit", ["checksum", None])
def test_a_late_thread(run, roll, version, culprit):
    check(run, java("late_thread", "late", roll.choice(("Serial", "Parallel")), *heap(128),
                    version=version, rate=100, number=roll.randint(150, 300), culprit=culprit,
                    seconds=3))


@wide
@pytest.mark.parametrize("culprit", ["Loader.define", None])
def test_metaspace(run, roll, version, culprit):
    check(run, java("metaspace", "metaspace", roll.choice(("Serial", "Parallel")), *heap(512),
                    version=version, held=roll.randint(40, 80), number=roll.randint(30, 50),
                    culprit=culprit, seconds=3))


@wide
@each_collector("Serial", "Parallel", "G1")
def test_finalizers(run, roll, version, collector):
    check(run, java("finalizers", "finalizers", collector, *heap(512), "-Xmn24m", version=version,
                    number=roll.randint(16000, 20000), culprit="finalize()", seconds=4))


@wide
@each_collector("Serial", "G1", "Z")
def test_a_leak(run, roll, version, collector):
    check(run, java("leak", "leak", collector, *heap(256), *["-Xmn4m"] * (collector == "Serial"),
                    version=version, held=120, rate=300,
                    number=roll.randint(4, 6), culprit="heap profile", cost=growth, seconds=12))


@wide
@each_collector("Serial", "Parallel", "G1", "Z", "Shenandoah")
def test_a_live_heap_at_the_limit(run, roll, version, collector):
    held = roll.randint(80, 120)
    check(run, java("heap_at_limit", "churn", collector, *heap(int(held * 1.25)), version=version,
                    held=held, rate=roll.randint(150, 250), seconds=3))


@wide
@each_collector("Z", "Shenandoah")
def test_allocation_stalls(run, roll, version, collector):
    held = roll.randint(40, 60)
    check(run, java("allocation_stalls", "churn", collector, *heap(held * 2),
                    "-XX:+UnlockExperimentalVMOptions", "-XX:-ShenandoahPacing", version=version,
                    held=held, rate=roll.randint(800, 1200), seconds=3))


@pytest.mark.parametrize("collector", ["Serial", *(pytest.param(name, marks=wide)
                                                   for name in ("Parallel", "G1"))])
def test_a_small_young_space(run, roll, version, collector):
    check(run, java("small_young_space", "churn", collector, *heap(roll.choice((128, 512))),
                    f"-Xmn{roll.randint(4, 8)}m", version=17 if collector == "Serial" else version,
                    rate=roll.randint(600, 800), seconds=1.2))


@wide
def test_a_pause_goal_that_keeps_the_young_space_small(run, roll, version):
    """So many requests are in flight that no machine copies them within the goal."""
    check(run, java("small_young_space", "crowded", "G1", *heap(256), "-XX:MaxGCPauseMillis=1",
                    version=version, rate=roll.randint(1500, 2000), number=90))


@wide
@each_collector("Serial", "Parallel", "Shenandoah")
def test_a_small_heap(run, roll, version, collector):
    held = roll.randint(40, 60)
    check(run, java("small_heap", "churn", collector, *heap(int(held * 1.7)), version=version,
                    held=held, rate=roll.randint(150, 250), seconds=3))


@wide
@pytest.mark.parametrize("options", [(), ("--explain",)])
def test_a_cpu_limit(run, roll, version, options):
    check(run, java("cpu_limit", "churn", roll.choice(("Parallel", "G1")), *heap(256),
                    version=version, rate=3000, cpus=roll.choice((0.05, 0.1)), seconds=4,
                    cost=throttled, options=options), raising_the_limit)


@wide
def test_more_threads_than_the_cpu_limit(run, version):
    check_fewer_threads(run, java("cpu_limit", "churn", "Parallel", *heap(256),
                                  "-XX:ParallelGCThreads=8", "-Xmn4m", version=version, rate=3000,
                                  cpus=1, seconds=3))


@wide
def test_advice_fits_in_the_cgroup(run, roll, version):
    limit = roll.randint(380, 440) * injection.MEGABYTE
    _, cured = check(run, java("heap_at_limit", "churn", "Serial", *heap(120),
                               "-XX:+AlwaysPreTouch", version=version, held=96, rate=200,
                               memory=limit))
    assert cured["heap"]["limit"] < cured["rss"] < limit


@wide
def test_a_blocked_log(run, version):
    """A reader that has fallen behind takes a page now and then."""
    pipe = injection.Pipe(run.folder / "log")
    fcntl.fcntl(pipe.fd, fcntl.F_SETPIPE_SZ, 4096)

    def read_slowly():
        time.sleep(0.3)
        with contextlib.suppress(BlockingIOError):
            os.read(pipe.fd, 4096)

    case = java("blocked_call", "churn", "Serial", *heap(128), version=version, rate=200,
                options=("--explain",), seconds=3)
    case = dataclasses.replace(case, flags=(
        *case.flags, f"-Xlog:gc*=trace:file={run.folder}/log::filecount=0"))
    with injection.repeatedly(read_slowly):
        assert kinds(watch(run, dataclasses.replace(case, options=())))[0] == "off_cpu"
        sick, _ = check(run, case)
    os.close(pipe.fd)
    assert settings_in(sick["findings"][0]) == ["-Xlog:async"]
