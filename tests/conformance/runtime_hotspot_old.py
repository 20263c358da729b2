"""JDK 8 and 11 against their logs, which time every stop and do not say what it was for."""
import re
import time
from collections import Counter

import pytest

from conformance import runtime_hotspot
from conformance.harness import WORKLOADS, Account, Build, cycles, new_text
from support.build import java_classes
from support.processes import counts, wait_for

STOP = re.compile(r"threads were stopped: ([\d.]+) seconds, Stopping threads took: [\d.]+ seconds")
IS_GC = {8: re.compile(r"\[(Full )?GC (?!concurrent)"),
         11: re.compile(r"Entering safepoint region: (\w*Collect|\w*GC|CMS_)|\) Pause ")}
COLLECTION = {
    8: re.compile(r"\[(Full GC|GC)(?: pause)? \((?!CMS)(System.gc\(\)|[\w ]+)\).*?->(\d+)([KM])",
                  re.S),
    11: re.compile(r"Pause (Full|Young).*? \((System.gc\(\)|[\w ]+)\) \d+M->(\d+)(M)")}
CYCLE_START = re.compile(r"\(initial-mark\)|CMS Initial Mark|Concurrent Start\).*ms$"
                         r"|Pause Initial Mark.*ms$", re.M)
COLLECTORS = {
    **{name: runtime_hotspot.COLLECTORS[name] for name in ("serial", "parallel")},
    "g1": ["-XX:+UseG1GC", "-XX:InitiatingHeapOccupancyPercent=10"],
    "cms": ["-XX:+UseConcMarkSweepGC", "-XX:+UseCMSInitiatingOccupancyOnly", "-XX:-PrintWarnings",
            "-XX:CMSInitiatingOccupancyFraction=50", "-Xmn16m"],
}


def java(version, folder, *options, main="Churn"):
    if version > 8:
        return runtime_hotspot.java(version, folder, *options, main=main,
                                    logs=[("gc,safepoint", "gc.log")])
    # -Xloggc would keep a stop's line back until the next collection.
    return ["sh", "-c", 'exec "$@" 2>"$0"', folder / "gc.log",
            runtime_hotspot.home(8) / "bin/java", "-Xmx64m", "-Xms64m", *options, "-XX:+PrintGC",
            "-XX:+DisplayVMOutputToStderr", "-XX:+PrintGCApplicationStoppedTime",
            "-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0",
            "-cp", java_classes(WORKLOADS / f"{main}.java", 8), main]


def is_at_rest(log):
    before = log.read_text()
    time.sleep(0.3)
    return log.read_text() == before


def build(version, collector):
    def account(answer, folder):
        wait_for(lambda: is_at_rest(folder / "gc.log"), "the collector to rest")
        log = new_text(folder / "gc.log")
        parts = STOP.split(log)
        pauses_ns = [1e9 * float(seconds) for text, seconds in zip(parts[::2], parts[1::2])
                     if IS_GC[version].search(text)]
        return Account.of_each(pauses_ns, log)

    def check(process, account):
        collections = COLLECTION[version].findall(account.details)
        own = Counter(("full" if "Full" in kind else "young", cause)
                      for kind, cause, _, _ in collections)
        ours = Counter(cycles(process))
        concurrent = sum(ours.pop(key) for key in list(ours) if key[0] == "concurrent")
        assert process["description"] == f"HotSpot {version}"
        if version == 8:  # its log leaves out a young collection that gives way to a full one
            young, full = (("young", "Allocation Failure"), ("full", "Allocation Failure"))
            assert 0 <= ours.pop(young, 0) - own.pop(young, 0) <= own[full]
        assert ours == own and counts(process)["young"] and counts(process)["full"]
        assert concurrent == len(CYCLE_START.findall(account.details))
        others = process["other_stops_by_name"]
        assert others["ThreadDump"]["count"] and "unknown" not in others
        assert sum(stop["count"] for stop in others.values()) == len(
            STOP.findall(account.details)) - account.pauses
        after, unit = int(collections[-1][2]), 1 << 10 if collections[-1][3] == "K" else 1 << 20
        assert process["heap"]["after"] // unit == pytest.approx(after, abs=1)

    return Build(f"hotspot-{version}-{collector}", "hotspot",
                 lambda folder: java(version, folder, "-XX:-UseBiasedLocking",
                                     *COLLECTORS[collector]),
                 10, account, check, wide=True)


BUILDS = [build(version, collector) for version in (8, 11) for collector in COLLECTORS]
