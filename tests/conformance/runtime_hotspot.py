"""HotSpot against -Xlog:gc*,safepoint."""
import re
import time
from collections import Counter

import pytest

from conformance.harness import (WORKLOADS, Account, Build, assert_agrees, cycles, new_text,
                                 stripped, total)
from support.build import java_classes
from support.conda import environment
from support.paths import JDK
from support.processes import counts, spans, wait_for

SAFEPOINT = re.compile(r'Safepoint "(?P<name>\w+)".*Reaching safepoint: (?P<reaching>\d+) ns.*'
                       r"Total: (?P<total>\d+) ns")
NOT_GC = {"ThreadDump", "Cleanup", "ICBufferFull", "CleanClassLoaderDataMetaspaces"}
STOPPING = re.compile(r"GC\(\d+\) Pause (Young|Full).* \((System.gc\(\)|[\w ]+)\) (\d+)M->(\d+)M")
# Serial logs a young collection that it declines for lack of room. After 17 it reports no cycle.
DECLINED = re.compile(r"Pause Young \(Allocation Failure\) (\d+)M->\1M\(\d+M\) 0\.\d+ms")
# JDK 25's Shenandoah gives a number to a cycle that is cancelled before it starts.
NEVER_STARTED = re.compile(r"\] GC\((\d+)\) Cancelled$", re.M)
CONCURRENT_MARK = re.compile(r"Concurrent (?:Mark|marking)(?: \([\w ]+\))* ([\d.]+)ms")
G1_CYCLE_EDGE = re.compile(r"Concurrent (?:Mark|Undo) Cycle")
STALL = re.compile(r"Allocation Stall \(main\) ([\d.]+)ms")
COLLECTORS = {
    "serial": ["-XX:+UseSerialGC"],
    "parallel": ["-XX:+UseParallelGC"],
    "g1": ["-XX:+UseG1GC", "-XX:-G1UseAdaptiveIHOP", "-XX:InitiatingHeapOccupancyPercent=10"],
    "zgc": ["-XX:+UseZGC", "-XX:-ZProactive"],
    "zgc-generational": ["-XX:+UseZGC", "-XX:-ZProactive", "-XX:+ZGenerational"],
    "shenandoah": ["-XX:+UseShenandoahGC"],
}


def home(version):
    return JDK if version == 17 else environment(f"jdk{version}", f"openjdk={version}") / "lib/jvm"


def java(version, folder, *options, main="Churn"):
    return [home(version) / "bin/java", "-Xmx64m", "-Xms64m", *options,
            f"-Xlog:gc*,safepoint:file={folder}/gc.log::filecount=0",
            "-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0",
            "-cp", java_classes(WORKLOADS / f"{main}.java"), main]


def java_with(library, version, folder, *options):
    return ["env", f"JAVA_HOME={home(version)}",
            *java(version, folder, f"-XXaltjvm={library.parent}",
                  "-Dsun.java.launcher.is_altjvm=true", *options)]


def stripped_java(version, *arguments):
    return java_with(stripped(home(version) / "lib/server/libjvm.so"), version, *arguments)


def is_at_rest(log):
    """The JVM logs a stop after its threads go on, and G1 winds up an aborted cycle later still."""
    before = log.read_text()
    time.sleep(0.15)
    return log.read_text() == before and len(G1_CYCLE_EDGE.findall(before)) % 2 == 0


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
    reaching = total(span for path, span in spans(process).items()
                     if path.endswith("/time to safepoint"))
    assert_agrees(reaching, account.pauses,
                  sum(int(stop["reaching"]) for stop in stops if stop["name"] not in NOT_GC))


def check_cycles(process, account):
    check_stops(process, account)
    numbers = set(re.findall(r"\] GC\((\d+)\)", account.details))
    numbers -= set(NEVER_STARTED.findall(account.details))
    declined = [] if process["description"] == "HotSpot 17" else DECLINED.findall(account.details)
    assert process["cycles"] == len(numbers) - len(declined)
    assert "System.gc()" in {cause for _, cause in cycles(process)}


def check_stopping(process, account):
    check_cycles(process, account)
    collections = STOPPING.findall(account.details)
    causes = Counter()
    for (name, cause), count in cycles(process).items():
        if name != "concurrent":
            causes[cause] += count
    assert set(causes) <= {cause for _, cause, _, _ in collections}
    assert causes["System.gc()"] == sum(cause == "System.gc()" for _, cause, _, _ in collections)
    pauses = counts(process)
    full = [len(re.findall(r"Pause Full.*ms$", part, re.M))
            for part in SAFEPOINT.split(account.details)]
    assert pauses["full"] == sum(map(bool, full)) and pauses["young"]
    assert any(path.startswith("full/") and "safepoint" not in path for path in pauses)
    assert process["heap"]["after"] >> 20 == int(collections[-1][3])


def check_concurrent(process, account):
    marks = [float(ms) for ms in CONCURRENT_MARK.findall(account.details)]
    ours = total(span for path, span in spans(process, "concurrent").items()
                 if CONCURRENT_MARK.search(f"{path} 0ms") and "/" not in path)
    assert_agrees(ours, len(marks), 1e6 * sum(marks))


def check_g1(process, account):
    check_stopping(process, account)
    assert counts(process)["remark"] == account.details.count('Safepoint "G1PauseRemark"')
    assert any("Mark" in path for path in counts(process, "concurrent"))


def check_shenandoah(process, account):
    check_cycles(process, account)
    check_concurrent(process, account)
    assert 10 << 20 < process["heap"]["after"] <= 64 << 20


def check_zgc(process, account):
    check_shenandoah(process, account)
    stalls = [float(ms) for ms in STALL.findall(account.details)]
    assert_agrees(spans(process, "stall")["Allocation Stall"], len(stalls), 1e6 * sum(stalls))
    after = re.findall(r"Collection \(System.gc\(\)\) \d+M\(\d+%\)->(\d+)M", account.details)[-1]
    assert process["heap"]["after"] / 2**20 == pytest.approx(int(after), abs=2)  # one page


CHECKS = {"serial": check_stopping, "parallel": check_stopping, "g1": check_g1, "zgc": check_zgc,
          "zgc-generational": check_zgc, "shenandoah": check_shenandoah}


def build(version, collector, start=java, suffix="", **options):
    return Build(f"hotspot-{version}-{collector}{suffix}", "hotspot",
                 lambda folder: start(version, folder, *COLLECTORS[collector]), 20, account,
                 **{"check": CHECKS[collector], "wide": version != 17, **options})


BUILDS = [
    *(build(version, collector, bench=version == 17 and collector in ("g1", "zgc"))
      for version in (17, 21, 25) for collector in COLLECTORS
      if collector != "zgc-generational" or version == 21),
    *(build(17, collector, stripped_java, "-stripped", check=check_stops)
      for collector in ("g1", "zgc")),
]
