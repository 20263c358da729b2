"""Go against runtime/metrics, MemStats and GODEBUG=gctrace=1."""
import json
import re
import statistics
from pathlib import Path

from conformance.harness import (WORKLOADS, Account, Build, assert_each_agrees, cycles, edges,
                                 events, new_text)
from support.build import built
from support.conda import environment
from support.paths import CACHE
from support.processes import counts, spans

CYCLE = re.compile(r"(?P<first>[\d.]+)\+(?P<mark>[\d.]+)\+(?P<second>[\d.]+) ms clock, "
                   r"[\d.]+\+(?P<assist>[\d.]+)/.* \d+->(?P<before>\d+)->(?P<live>\d+) MB")
VARIANTS = {
    "plain": [],
    "stripped": ["-ldflags=-s -w"],
    "pie": ["-buildmode=pie", "-ldflags=-s -w"],
    "cgo": ["-ldflags=-s -w -linkmode=external"],
    "cgo-pie": ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"],
}
VERSIONS = [f"1.{minor}" for minor in range(19, 27)]


def compiled(version, sources, *flags, has_c, settings=()):
    root = Path("/usr") if version == "1.19" else environment(f"go{version}", f"go-nocgo={version}")
    return built(sources[0].stem, sources, lambda output: [
        "env", f"CGO_ENABLED={has_c:d}", "CC=gcc", f"GOCACHE={CACHE}/go-build", "GOTOOLCHAIN=local",
        *settings, root / "bin/go", "build", "-o", output, *flags, *sources])


def program(version, variant, source="churn.go"):
    has_c = variant.startswith("cgo")
    sources = [WORKLOADS / source, *([WORKLOADS / "cgo.go"] if has_c else [])]
    if variant == "profiled":
        return compiled(version, [*sources, WORKLOADS / "profiled.go"], has_c=False)
    return compiled(version, sources, *VARIANTS[variant], has_c=has_c)


def command(version, variant, log="gc.log"):
    return lambda folder: ["sh", "-c", 'GODEBUG=gctrace=1 exec "$0" 2>"$1"',
                           program(version, variant), folder / log]


def account(answer, folder):
    """The runtime tells exactly only the sum of a cycle's two pauses, so their mean is used."""
    details = json.loads(answer)
    details["trace"] = list(CYCLE.finditer(new_text(folder / "gc.log")))
    median_ms = statistics.median(
        float(cycle[pause]) for cycle in details["trace"] for pause in ("first", "second"))
    return Account(details["pauses"], details["pause_ns"], details, 1e6 * median_ms,
                   [paused / 2 for paused in details["paused_ns"]])


def mean_pauses(process, account):
    """From 1.22 the runtime times less than the stop: its clock starts with the request, but ends
    before the processors are released. It tells when, and the rest is left to the gaps."""
    ends_early = int(process["description"].removeprefix("Go 1.")) >= 22
    means, pauses = [], [edges(pause) for pause in events(process, "pause")]
    for cycle_end in account.details["ends_unix_ns"]:
        own = [pause for pause in pauses if pause[0] < cycle_end]
        del pauses[:len(own)]
        means.append(sum((min(end, cycle_end) if ends_early else end) - start
                         for start, end in own) / 2)
    return means


def as_traced(ns):
    """gctrace cuts a time to whole milliseconds, or else to two digits."""
    return ns - ns % 10 ** min(max(len(str(ns)) - 2, 3), 6)


def traced_ns(account, field):
    return 1e6 * sum(float(cycle[field]) for cycle in account.details["trace"])


def check(process, account):
    own, pauses = account.details["cycles"], counts(process)
    assert process["cycles"] == pauses["sweep termination"] == own
    assert pauses["mark termination"] == account.pauses - own
    assert pauses["sweep termination/time to safepoint"] == own
    causes = {cause: count for (_, cause), count in cycles(process).items()}
    assert causes == {"forced": account.details["forced"],
                      "heap goal": own - account.details["forced"]}
    assert counts(process, "concurrent") == {"mark": own}
    if "events" in process:
        assert_each_agrees(
            [as_traced(mark["duration_ns"]) for mark in events(process, "concurrent")],
            [1e6 * float(cycle["mark"]) for cycle in account.details["trace"]])
    last = account.details["trace"][-1]
    assert process["heap"]["after"] >> 20 == int(last["live"])
    assert process["heap"]["before"] >> 20 == int(last["before"])
    assert process["other_stops"]["count"] == 2
    assert process["settings"] == {"GOGC": -1, "GOMAXPROCS": account.details["processors"]}
    assert process["cost"]["gc_cpu_ns"] > 0
    if process["description"] not in ("Go 1.19", "Go 1.20"):
        assert process["other_stops_by_name"]["ReadMemStats"]["count"] == 2


def check_assists(process, account):
    """The runtime counts only an assist's marking, and not its waiting for credit."""
    check(process, account)
    assert spans(process, "stall")["assist"]["sum_ns"] >= 0.95 * traced_ns(account, "assist") > 0


def build(version, variant, suffix="", **options):
    return Build(f"go-{version}-{variant}{suffix}", "go", command(version, variant), 60, account,
                 comparable=mean_pauses,
                 ci=(version, variant) == ("1.26", "pie"),
                 piped=command(version, variant, "gc.pipe") if variant == "pie" else None,
                 ends_after_waking=True,
                 **{"check": check, "wide": version != "1.19", **options})


BUILDS = [
    *(build(version, variant, bench=(version, variant) == ("1.19", "plain"))
      for version in ("1.19", "1.21", "1.24", "1.26") for variant in VARIANTS),
    *(build(version, "stripped") for version in ("1.20", "1.22", "1.23", "1.25")),
    *(build(version, "plain", "-assists", check=check_assists, options=("--events", "spans,detail"))
      for version in ("1.19", "1.26")),
]
