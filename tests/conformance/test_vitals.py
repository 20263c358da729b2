"""GC CPU, the collector and its settings, against what HotSpot and Go say of themselves."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from conformance import runtime_go, runtime_hotspot
from conformance.harness import WORKLOADS, stripped
from conformance.witnesses import thread_files
from support.build import built
from support.paths import JDK

MB = 1 << 20
# In a dump, the JVM's own threads have no number after their name.
VM_THREAD = re.compile(r'\|"(?!VM Periodic)([^"]+)" os_prio=\d+ cpu=([\d.]+)ms')
GO_CYCLE_CPU = re.compile(r"clock, (\S+) ms cpu")
COLLECTORS = {
    "Serial": ["-XX:+UseSerialGC"],
    "Parallel": ["-XX:+UseParallelGC"],
    "G1": ["-XX:+UseG1GC"],
    "ZGC": ["-XX:+UseZGC"],
    "Shenandoah": ["-XX:+UseShenandoahGC"],
    "CMS": ["-XX:+UseConcMarkSweepGC"],
    "Generational ZGC": ["-XX:+UseZGC", "-XX:+ZGenerational"],
    "Generational Shenandoah": ["-XX:+UseShenandoahGC", "-XX:ShenandoahGCMode=generational"],
}
EVERYWHERE = ["Serial", "Parallel", "G1"]
JVMS = {
    11: [*EVERYWHERE, "CMS"],
    17: [*EVERYWHERE, "ZGC", "Shenandoah"],
    21: [*EVERYWHERE, "ZGC", "Generational ZGC", "Shenandoah"],
    25: [*EVERYWHERE, "Generational ZGC", "Shenandoah", "Generational Shenandoah"],
}


def case(is_debians, *values):
    return pytest.param(*values, marks=[] if is_debians else [pytest.mark.wide])


def java(run, version, *options, prefix=()):
    source = WORKLOADS / "Accounted.java"
    classes = built("classes", [source], lambda output: [
        JDK / "bin/javac", "-source", "8", "-target", "8", "-Xlint:-options", "-d", output, source])
    home = runtime_hotspot.home(version)
    return run.target(*prefix, home / "bin/java", "-XX:+UnlockExperimentalVMOptions",
                      "-XX:-PrintWarnings", *options, "-cp", classes, "Accounted",
                      env={**os.environ, "JAVA_HOME": str(home)})


def gc_threads_ns(target):
    return 1e6 * sum(float(ms) for _, ms in VM_THREAD.findall(target.ask("threads")))


def assert_java_cpu_agrees(run, target, pid):
    """Some GC threads poll, so the account is taken just inside the trace and just outside."""
    before_ns = gc_threads_ns(target)
    tracer = run.trace("-p", pid, "--json")
    own_ns = -gc_threads_ns(target)
    target.ask(6)
    own_ns += gc_threads_ns(target)
    process = tracer.stop().process
    outer_ns = gc_threads_ns(target) - before_ns
    print(f"\nGC CPU {process['cost']['gc_cpu_ns'] / own_ns:.1%} of {own_ns / 1e6:.0f} ms")
    assert 0 < 0.95 * own_ns < process["cost"]["gc_cpu_ns"] < 1.05 * outer_ns
    assert process["cost"]["gc_cpu_ns"] < process["cost"]["process_cpu_ns"]
    return process


# JDK 8 has no account of its threads' CPU time.
@pytest.mark.parametrize("version, collector", [
    case(version == 17, version, name) for version in JVMS for name in JVMS[version]])
def test_hotspot(run, version, collector):
    target = java(run, version, "-Xmx96m", "-Xms32m", *COLLECTORS[collector])
    process = assert_java_cpu_agrees(run, target, target.pid)
    assert process["collector"] == collector
    assert process["settings"] == {"-Xmx": 96 * MB, "-Xms": 32 * MB}
    assert (process["heap"]["limit"], process["heap"]["limit_setting"]) == (96 * MB, "-Xmx")


@pytest.mark.wide
@pytest.mark.parametrize("collector", [*EVERYWHERE, "CMS"])
def test_jdk_8_whose_threads_have_no_names(run, collector):
    """Its thread dump tells which they are."""
    target = java(run, 8, "-Xmx96m", *COLLECTORS[collector])
    dump = subprocess.check_output([runtime_hotspot.home(8) / "bin/jstack", str(target.pid)],
                                   text=True)
    ids = re.findall(r'^"(?!VM Periodic)[^"]+" os_prio=.* nid=(\w+)', dump, re.M)

    def used_ns():
        return sum(int(Path(f"/proc/{target.pid}/task/{int(id, 16)}/schedstat")
                       .read_text().split()[0]) for id in ids)
    before_ns = used_ns()
    tracer = run.trace("-p", target.pid, "--json")
    target.ask(6)
    assert tracer.stop().process["cost"]["gc_cpu_ns"] == pytest.approx(used_ns() - before_ns,
                                                                       rel=0.05)


def test_a_stripped_jvm_in_its_own_pid_namespace(run):
    library = stripped(JDK / "lib/server/libjvm.so")
    target = java(run, 17, f"-XXaltjvm={library.parent}", "-Dsun.java.launcher.is_altjvm=true",
                  "-XX:+UseG1GC", "-XX:-UsePerfData", "-XX:MaxRAM=1g", "-XX:MaxRAMPercentage=20",
                  prefix=["unshare", "-pf", "--kill-child", "--mount-proc"])
    with open(f"/proc/{target.pid}/task/{target.pid}/children") as children:
        process = assert_java_cpu_agrees(run, target, int(children.read()))
    limit = int(target.ask("MaxHeapSize"))
    assert process["settings"] == {"-Xmx": limit, "-Xms": int(target.ask("InitialHeapSize")),
                                   "MaxRAM": 1024 * MB, "MaxRAMPercentage": 20}
    assert (process["collector"], process["heap"]["limit"], process["heap"]["limit_setting"]) == (
        "G1", limit, "MaxRAMPercentage")


@pytest.mark.parametrize("version, collector, limit, setting", [
    case(version == 17, version, *rest) for version in (8, 17, 21, 25) for rest in (
        ("CMS" if version == 8 else "Parallel", "-Xmx96m" if version == 8 else "-Xmx95m", "-Xmx"),
        *([("Serial", "-XX:MaxRAM=1g", "MaxRAMPercentage")] if version != 17 else []))])
def test_the_settings_of_a_jvm(run, version, collector, limit, setting):
    """The JVM rounds 95 MB, and then calls the size its own choice."""
    target = java(run, version, *COLLECTORS[collector], limit, "-Xms64m", "-Xmn16m",
                  "-XX:SurvivorRatio=5", "-XX:MaxDirectMemorySize=3m")
    tracer = run.trace("-p", target.pid, "--json")
    target.ask(1)
    process = tracer.stop().process
    process["settings"].pop("MaxRAM", None)
    assert process["settings"] == {
        "-Xmx": int(target.ask("MaxHeapSize")), "-Xms": 64 * MB, "-Xmn": 16 * MB,
        "SurvivorRatio": 5, "MaxDirectMemorySize": 3 * MB}
    assert (process["collector"], process["heap"]["limit_setting"]) == (collector, setting)
    assert 0 < process["cost"]["gc_cpu_ns"] < process["cost"]["process_cpu_ns"]


def go_cpu_ns(answer, log):
    """So far. 1.19 has only gctrace, which cuts each time short, so half a digit is added."""
    if answer != "unknown":
        return 1e9 * float(answer)
    return sum(1e6 * (float(ms) + 0.5 / 10 ** len(ms.partition(".")[2]))
               for cycle in GO_CYCLE_CPU.findall(log.read_text()) for ms in re.split("[+/]", cycle))


def schedule(pid):
    """Each thread's time on a CPU, and waiting for one."""
    return {thread: [int(ns) for ns in text.split()[:2]]
            for thread, text in thread_files(pid, "schedstat").items()}


def running_shares(before, after):
    """Of the busy threads: how much of the time that they wanted a CPU they had one."""
    times = [[new - old for new, old in zip(after[thread], before.get(thread, (0, 0)))]
             for thread in after]
    busiest = max(ran for ran, _ in times)
    return [ran / (ran + waited) for ran, waited in times if ran > busiest / 10]


@pytest.mark.parametrize("version, variant, cpus", [
    ("1.19", "cgo-pie", 1),
    *(case((version, variant) == ("1.19", "stripped"), version, variant, 2)
      for version in ("1.19", "1.21", "1.24", "1.26") for variant in runtime_go.VARIANTS)])
def test_go_at_its_memory_limit(run, version, variant, cpus):
    """Go's account includes its markers' waiting for a CPU. With one CPU, that doubles it."""
    log = run.folder / "gc.log"
    with log.open("w") as stderr:
        target = run.target(runtime_go.program(version, variant, "limited.go"), stderr=stderr, env={
            "GOGC": "400", "GOMEMLIMIT": "1GiB", "GOMAXPROCS": "2", "GODEBUG": "gctrace=1"})
    for thread in schedule(target.pid):
        os.sched_setaffinity(int(thread), sorted(os.sched_getaffinity(0))[:cpus])
    before_ns = go_cpu_ns(target.ask(1024 * MB), log)
    tracer = run.trace("-p", target.pid, "--json")
    before = schedule(target.pid)
    answer = target.ask(26 * MB)
    shares = running_shares(before, schedule(target.pid))
    process = tracer.stop().process
    own_ns, cost = go_cpu_ns(answer, log) - before_ns, process["cost"]
    print(f"\nGC CPU {cost['gc_cpu_ns'] / own_ns:.1%} of {own_ns / 1e6:.0f} ms")
    # The waiting need not be spread evenly, so it is allowed for twice.
    assert 0.9 * min(shares) ** 2 * own_ns < cost["gc_cpu_ns"] < 1.1 * own_ns
    assert 0.2 * cost["process_cpu_ns"] < cost["gc_cpu_ns"] < cost["process_cpu_ns"]
    assert process["collector"] == "mark and sweep"
    assert process["settings"] == {"GOGC": 400, "GOMEMLIMIT": 26 * MB, "GOMAXPROCS": 2}
    assert (process["heap"]["limit"], process["heap"]["limit_setting"]) == (26 * MB, "GOMEMLIMIT")
