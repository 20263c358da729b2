"""HotSpot against -Xlog:gc*,safepoint."""
import re
import time
from collections import Counter

import pytest

from conformance.harness import (WORKLOADS, Account, Build, assert_spans_agree, cycles, new_text,
                                 stripped)
from support.build import java_classes
from support.conda import environment
from support.paths import JDK
from support.processes import counts, spans, wait_for

SAFEPOINT = re.compile(r'Safepoint "(?P<name>\w+)".*Reaching safepoint: (?P<reaching>\d+) ns'
                       r".*Total: (?P<total>\d+) ns")
NOT_GC = {"ThreadDump", "Cleanup", "ICBufferFull", "CleanClassLoaderDataMetaspaces"}
STOPPING = re.compile(r"GC\(\d+\) Pause (Young|Full).*? \((System.gc\(\)|[\w ]+)\)"
                      r"(?: \(Evacuation Failure[\w :/]*\))? (\d+)M->(\d+)M")
# Serial logs a young collection that it declines for lack of room. After 17 it reports no cycle.
DECLINED = re.compile(r"Pause Young \(Allocation Failure\) (\d+)M->\1M\(\d+M\) 0\.\d+ms")
# JDK 25's Shenandoah gives a number to a cycle that is cancelled before it starts.
NEVER_STARTED = re.compile(r"\] GC\((\d+)\) Cancelled$", re.M)
MARK = r"Concurrent (?:Mark|marking)(?: \([\w ]+\))*"
CONCURRENT_MARK = re.compile(MARK + r" ([\d.]+)ms")
Z_CYCLE = re.compile(r"(?:Garbage|Minor|Major) Collection \(([\w .]+(?:\(\))?)\)$", re.M)
Z_CYCLE_END = re.compile(r"Collection \(.*\) \d+M\(\d+%\)->(\d+)M")
G1_CYCLE_EDGE = re.compile(r"Concurrent (?:Mark|Undo) Cycle")
EVACUATE = re.compile(r"Merge Heap Roots: ([\d.]+)ms\n.* Evacuate Collection Set: ([\d.]+)ms")
FULL_MARK = "Phase 1: Mark live objects|Marking Phase"
STALL = re.compile(r"Allocation Stall \(.*\) ([\d.]+)ms")
COLLECTORS = {
    "serial": ["-XX:+UseSerialGC"],
    "parallel": ["-XX:+UseParallelGC"],
    "g1": ["-XX:+UseG1GC", "-XX:-G1UseAdaptiveIHOP", "-XX:InitiatingHeapOccupancyPercent=10"],
    "zgc": ["-XX:+UseZGC", "-XX:-ZProactive"],
    "zgc-generational": ["-XX:+UseZGC", "-XX:-ZProactive", "-XX:+ZGenerational"],
    "shenandoah": ["-XX:+UseShenandoahGC"],
}


def home(version):
    if version == 17:
        return JDK
    return environment(f"jdk{version}", f"openjdk={version}") / ("lib/jvm" if version > 8 else "")


def java(version, folder, *options, main="Churn", logs=(("gc*,safepoint", "gc.log"),)):
    return [home(version) / "bin/java", "-Xmx64m", "-Xms64m", *options,
            *(f"-Xlog:{tags}:file={folder}/{name}::filecount=0" for tags, name in logs),
            "-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0",
            "-cp", java_classes(WORKLOADS / f"{main}.java", min(version, 17)), main]


def java_with(library, version, folder, *options, **more):
    return ["env", f"JAVA_HOME={home(version)}",
            *java(version, folder, f"-XXaltjvm={library.parent}",
                  "-Dsun.java.launcher.is_altjvm=true", *options, **more)]


def stripped_java(version, *arguments, **more):
    return java_with(stripped(home(version) / "lib/server/libjvm.so"), version, *arguments,
                     **more)


def is_at_rest(log):
    """The JVM logs a stop after its threads go on, and G1 winds up an aborted cycle later still."""
    before = log.read_text()
    time.sleep(0.15)
    return (log.read_text() == before and len(G1_CYCLE_EDGE.findall(before)) % 2 == 0
            and len(Z_CYCLE.findall(before)) == len(Z_CYCLE_END.findall(before)))


def account(answer, folder):
    wait_for(lambda: is_at_rest(folder / "gc.log"), "the collector to rest")
    log = new_text(folder / "gc.log")
    pauses = [stop for stop in SAFEPOINT.finditer(log) if stop["name"] not in NOT_GC]
    return Account.of_each([int(pause["total"]) for pause in pauses], log)


def check_stops(process, account):
    stops = list(SAFEPOINT.finditer(account.details))
    others = Counter(stop["name"] for stop in stops if stop["name"] in NOT_GC)
    assert others["ThreadDump"]
    assert {name: stop["count"] for name, stop in process["other_stops_by_name"].items()} == others
    assert_spans_agree(process, "pause",
                       [int(stop["reaching"]) for stop in stops if stop["name"] not in NOT_GC],
                       ".*/time to safepoint")


def check_stripped(process, account):
    check_stops(process, account)
    assert {name: count for name, count in counts(process).items() if "/" not in name} == Counter(
        stop["name"] for stop in SAFEPOINT.finditer(account.details) if stop["name"] not in NOT_GC)


def check_stripped_stopping(process, account):
    check_stripped(process, account)
    own = logged_cycles(process, account.details)
    del own["concurrent", None]
    assert cycles(process) == own and own["full", "System.gc()"]
    *_, before, after = STOPPING.findall(account.details)[-1]
    assert (process["heap"]["before"] >> 20, process["heap"]["after"] >> 20) == (
        int(before), int(after))


def logged_cycles(process, log):
    """How many cycles there were of each (name, cause)."""
    if process["description"] != "HotSpot 17":
        log = DECLINED.sub("", log)
    own = Counter((name.lower(), cause) for name, cause, _, _ in STOPPING.findall(log))
    own["concurrent", None] = len(G1_CYCLE_EDGE.findall(log)) // 2
    return +own


def check_stopping(process, account):
    check_stops(process, account)
    assert cycles(process) == logged_cycles(process, account.details)
    assert process["cycles"] == sum(cycles(process).values())
    pauses = counts(process)
    full = [len(re.findall(r"Pause Full.*ms$", part, re.M))
            for part in SAFEPOINT.split(account.details) if part]
    assert pauses["full"] == sum(map(bool, full)) and pauses["young"]
    assert any(path.startswith("full/") and "safepoint" not in path for path in pauses)
    if "events" not in process:  # then the phases come from the JVM's own list
        assert_spans_agree(process, "pause", [
            1e6 * float(ms) for ms in re.findall(rf"(?:{FULL_MARK}) ([\d.]+)ms", account.details)],
            f"full/(?:{FULL_MARK})")
    assert process["heap"]["after"] >> 20 == int(STOPPING.findall(account.details)[-1][3])


def check_serial(process, account):
    check_stopping(process, account)
    assert cycles(process)["full", "Allocation Failure"]


def check_concurrent(process, account):
    check_stops(process, account)
    numbers = set(re.findall(r"\] GC\((\d+)\)", account.details))
    numbers -= set(NEVER_STARTED.findall(account.details))
    assert process["cycles"] == len(numbers)
    assert {name for name, _ in cycles(process)} == {"concurrent"}
    assert cycles(process)["concurrent", "System.gc()"]
    assert_spans_agree(process, "concurrent",
                       [1e6 * float(ms) for ms in CONCURRENT_MARK.findall(account.details)], MARK)
    assert 10 << 20 < process["heap"]["after"] <= 64 << 20


def check_g1(process, account):
    check_stopping(process, account)
    assert counts(process)["remark"] == account.details.count('Safepoint "G1PauseRemark"')
    assert any("Mark" in path for path in counts(process, "concurrent"))
    assert {path.split("/")[1] for path in counts(process) if path.startswith("young/")} == {
        "time to safepoint", "pre evacuate", "evacuate", "post evacuate"}
    ours = [span for path, span in spans(process).items() if path.endswith("/evacuate")]
    own_ns = [1e6 * sum(map(float, parts)) for parts in EVACUATE.findall(account.details)]
    assert sum(span["count"] for span in ours) == len(own_ns)
    assert sum(span["sum_ns"] for span in ours) == pytest.approx(
        sum(own_ns), rel=0.1, abs=1e5 * len(own_ns))  # each part is logged to 0.1 ms


def check_zgc(process, account):
    check_concurrent(process, account)
    assert_spans_agree(process, "stall", [1e6 * float(ms) for ms in STALL.findall(account.details)],
                       "Allocation Stall")
    assert {cause: count for (_, cause), count in cycles(process).items()} == Counter(
        Z_CYCLE.findall(account.details))
    after = Z_CYCLE_END.findall(account.details)[-1]
    assert process["heap"]["after"] / 2**20 == pytest.approx(int(after), abs=2)  # one page


CHECKS = {"serial": check_serial, "parallel": check_stopping, "g1": check_g1, "zgc": check_zgc,
          "zgc-generational": check_zgc, "shenandoah": check_concurrent}
# The JVM writes the first of these logs once its threads run again, and the second before.
BLOCKED = {"zgc": [("safepoint", "gc.pipe")], "serial": [("safepoint", "gc.pipe")],
           "g1": [("gc", "gc.pipe"), ("safepoint", "gc.log")]}


def build(version, collector, start=java, suffix="", **options):
    def command(folder):
        return start(version, folder, *COLLECTORS[collector])

    def piped(folder):
        """With little garbage, since the heap would fill up while the collector waits."""
        return start(version, folder, *COLLECTORS[collector], "-Dobjects=20000",
                     logs=BLOCKED[collector])
    return Build(f"hotspot-{version}-{collector}{suffix}", "hotspot", command, 10, account,
                 piped=piped if collector in BLOCKED else None,
                 ci=(version, collector) == (25, "g1"),
                 ends_after_waking=True,
                 **{"check": CHECKS[collector], "wide": version != 17, **options})


BUILDS = [
    *(build(version, collector, bench=version == 17 and collector in ("g1", "zgc"))
      for version in (17, 21, 25) for collector in COLLECTORS
      if collector != "zgc-generational" or version == 21),
    *(build(version, "g1") for version in (22, 23, 24)),
    build(17, "zgc", stripped_java, "-stripped", check=check_stripped),
    *(build(17, collector, stripped_java, "-stripped", check=check_stripped_stopping,
            wide=collector != "g1") for collector in ("g1", "serial", "parallel")),
]
