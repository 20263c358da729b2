"""What tracing costs each runtime, on the conformance builds that are marked `bench`."""
import json
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from conformance.harness import builds

PAIRS = int(os.environ.get("GCBPF_BENCH_PAIRS", 7))
ONLY = os.environ.get("GCBPF_BENCH_BUILDS")  # a pattern for names, to measure those instead
LARGE_FILES = ("hotspot", "node")


def timed_work(run, build, target):
    """Seconds for one batch, and the runtime's own account of it."""
    start = time.perf_counter()
    answer = target.ask(build.rounds)
    return time.perf_counter() - start, build.account(answer, run.folder)


def probe_hits(tracer):
    """The counter among the BPF program's globals."""
    descriptors = "".join(path.read_text() for path in Path(f"/proc/{tracer.pid}/fdinfo").iterdir())
    for number in re.findall(r"map_type:\s+2\n(?:.*\n)*?map_id:\s+(\d+)", descriptors):
        first = json.loads(subprocess.check_output(
            ["bpftool", "-j", "map", "lookup", "id", number, "key", "0", "0", "0", "0"]))
        value = first.get("formatted", {}).get("value")
        for variable in value.get(".bss", []) if isinstance(value, dict) else []:
            if "hits" in variable:
                return variable["hits"]
    raise LookupError("gcbpf has no counter of hits")


def traced_work(run, build, target):
    """As timed_work(), with the probe hits for each pause."""
    tracer = run.trace("-p", target.pid, "--json", env={"GCBPF_DEBUG": "1"})
    seconds, account = timed_work(run, build, target)
    hits = probe_hits(tracer)
    tracer.stop()
    return seconds, account, hits / account.pauses


def typical_pause_us(accounts):
    """The median pause of the best batch, or the mean where a runtime tells only its total."""
    return min(each.median_ns or each.pause_ns / each.pauses for each in accounts) / 1e3


def attach(run, target):
    """Milliseconds to attach, and the peak MB of gcbpf or of a child that reads a file for it."""
    start = time.perf_counter()
    tracer = run.trace("-p", target.pid, "-d", "0.1", prefix=["/usr/bin/time", "-f", "%M"])
    seconds = time.perf_counter() - start
    return 1e3 * seconds, int(tracer.finish().err.split()[-1]) / 1024


def measure_cost(run, report, build):
    target = build.start(run)
    timed_work(run, build, target)
    plain, traced = zip(*((timed_work(run, build, target), traced_work(run, build, target))
                          for _ in range(PAIRS)))
    seconds, accounts = zip(*plain)
    traced_seconds, traced_accounts, hits = zip(*traced)
    pause = typical_pause_us(accounts)
    report.figure(f"{build.name}: probe hits for each pause", statistics.median(hits))
    report.target(f"{build.name}: run time added",
                  100 * (min(traced_seconds) / min(seconds) - 1), "%", at_most=1)
    report.target(f"{build.name}: added to a pause of {pause:,.0f} us",
                  typical_pause_us(traced_accounts) - pause, "us",
                  at_most=round(max(5, 0.02 * pause), 1))
    if build.runtime in LARGE_FILES:
        milliseconds, megabytes = map(statistics.median, zip(*(attach(run, target)
                                                               for _ in range(3))))
        report.target(f"{build.name}: time to attach", milliseconds, "ms", at_most=200)
        report.target(f"{build.name}: peak memory", megabytes, "MB", at_most=30)
    target.finish()


def main(run, report):
    for build in builds():
        if re.search(ONLY, build.name) if ONLY else build.bench:
            measure_cost(run, report, build)
