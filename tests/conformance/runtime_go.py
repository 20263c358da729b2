"""Go against runtime/metrics, MemStats and GODEBUG=gctrace=1."""
import re
import statistics
from pathlib import Path

from conformance.harness import (WORKLOADS, Build, answer_as_account, assert_agrees, cycles,
                                 new_text)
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


def compiled(version, sources, *flags, has_c):
    root = Path("/usr") if version == "1.19" else environment(f"go{version}", f"go-nocgo={version}")
    return built(sources[0].stem, sources, lambda output: [
        "env", f"CGO_ENABLED={has_c:d}", "CC=gcc", f"GOCACHE={CACHE}/go-build", "GOTOOLCHAIN=local",
        root / "bin/go", "build", "-o", output, *flags, *sources])


def program(version, variant):
    has_c = variant.startswith("cgo")
    sources = [WORKLOADS / "churn.go", *([WORKLOADS / "cgo.go"] if has_c else [])]
    return compiled(version, sources, *VARIANTS[variant], has_c=has_c)


def command(version, variant):
    return lambda folder: ["sh", "-c", 'GODEBUG=gctrace=1 exec "$0" 2>"$1"',
                           program(version, variant), folder / "gc.log"]


def account(answer, folder):
    result = answer_as_account(answer, folder)
    result.details["trace"] = list(CYCLE.finditer(new_text(folder / "gc.log")))
    result.median_ns = 1e6 * statistics.median(
        float(cycle[pause]) for cycle in result.details["trace"] for pause in ("first", "second"))
    return result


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
    mark = spans(process, "concurrent")["mark"]
    assert_agrees(mark, own, traced_ns(account, "mark"))
    last = account.details["trace"][-1]
    assert process["heap"]["after"] >> 20 == int(last["live"])
    assert process["heap"]["before"] >> 20 == int(last["before"])
    assert process["other_stops"]["count"] == 2
    if process["description"] != "Go 1.19":
        assert process["other_stops_by_name"]["ReadMemStats"]["count"] == 2


def check_assists(process, account):
    """The runtime counts only an assist's marking, and not its waiting for credit."""
    check(process, account)
    assert spans(process, "stall")["assist"]["sum_ns"] >= 0.95 * traced_ns(account, "assist") > 0


def build(version, variant, suffix="", **options):
    return Build(f"go-{version}-{variant}{suffix}", "go", command(version, variant), 40, account,
                 **{"check": check, "wide": version != "1.19", **options})


BUILDS = [
    *(build(version, variant, bench=(version, variant) == ("1.19", "plain"))
      for version in ("1.19", "1.21", "1.24", "1.26") for variant in VARIANTS),
    *(build(version, "plain", "-assists", check=check_assists, options=("--events", "spans,detail"))
      for version in ("1.19", "1.26")),
]
