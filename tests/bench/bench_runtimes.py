"""What tracing costs each runtime, on the conformance builds that are marked `bench`."""
import os
import random
import re
import statistics
import time

import floors
import measure
import traps
from conformance.harness import builds
from support.kernel import probe_hits

PAIRS = int(os.environ.get("GCBPF_BENCH_PAIRS", 20))  # 0 leaves out the slow part
ONLY = os.environ.get("GCBPF_BENCH_BUILDS")  # a pattern for names, to measure those instead
LARGE_FILES = ("hotspot", "node")
MOST_HITS = {"g1": 8, "zgc": 5}  # for each pause, by the last word of a build's name
MOST_ADDED_US = {"zgc": 4}


def collector(build):
    return build.name.split("-")[-1]


def timed_work(run, build, target):
    """Seconds for one batch, and the runtime's own account of it."""
    measure.let_the_kernel_settle()  # before a traced batch too, so that both start from rest
    start = time.perf_counter()
    answer = target.ask(build.rounds)
    return time.perf_counter() - start, build.account(answer, run.folder)


def traced_work(run, build, target):
    tracer = run.trace("-p", target.pid, "--json")
    result = timed_work(run, build, target)
    tracer.stop()
    return result


def typical_pause_us(account):
    """The median, or the mean where a runtime tells only its total. Go's two kinds of pause lie
    far apart, so the median of all would be noise: its account has each cycle's mean."""
    return statistics.median(account.each_ns or [account.pause_ns / account.pauses]) / 1e3


def sampled_work(run, build, target):
    return traps.sampled(run, target.pid,
                         lambda: sum(build.work(run, target).pauses for _ in range(10)))


def time_in_probes(run, report, build, target):
    tracer = run.trace("-p", target.pid, "--json", env={"GCBPF_DEBUG": "1"})
    pauses, spent = sampled_work(run, build, target)
    hits = f"{build.name}: probe hits for each pause", probe_hits(tracer) / pauses
    if collector(build) in MOST_HITS:
        report.target(*hits, at_most=MOST_HITS[collector(build)])
    else:
        report.figure(*hits)
    samples = sum(trigger["samples"] for trigger in tracer.stop().process.get("triggers", []))
    if samples:
        report.target(f"{build.name}: CPU time in taking stacks",
                      100 * spent.stack_ns / spent.cpu_ns, "%", at_most=0.3)
        report.target(f"{build.name}: for each stack", spent.stack_ns / samples / 1e3, "us",
                      at_most=20)
    report.figure(f"{build.name}: in probes for each pause", spent.trap_ns / pauses / 1e3, "us")
    report.target(f"{build.name}: CPU time in probes", 100 * spent.trap_ns / spent.cpu_ns, "%",
                  at_most=1)
    holders = floors.attach(run, target.pid, "count_and_sum")
    _, least = sampled_work(run, build, target)
    for holder in holders:
        holder.finish()
    report.figure(f"{build.name}: the floor: a count and a sum",
                  100 * least.trap_ns / least.cpu_ns, "%")


def against_no_tracer(run, report, build, target):
    """Each goes first in a random half of the pairs, so that drift and the heap's cycles cancel."""
    run_time, added_us, pause_us = [], [], []
    for pair in random.Random(1).sample(range(PAIRS), PAIRS):
        order = (timed_work, traced_work) if pair % 2 else (traced_work, timed_work)
        results = {work: work(run, build, target) for work in order}
        (seconds, plain), (traced_seconds, traced) = results[timed_work], results[traced_work]
        run_time.append(100 * (traced_seconds / seconds - 1))
        pause_us.append(typical_pause_us(plain))
        added_us.append(typical_pause_us(traced) - pause_us[-1])
    pause = statistics.median(pause_us)
    most_us = MOST_ADDED_US.get(collector(build), round(max(5, 0.02 * pause), 1))
    report.noisy_target(f"{build.name}: run time added", run_time, "%", at_most=1)
    report.noisy_target(f"{build.name}: added to a pause of {pause:,.0f} us", added_us, "us",
                        at_most=most_us)


def attach(run, target):
    """Milliseconds to attach, and the peak MB of gcbpf or of a child that reads a file for it."""
    measure.let_the_kernel_settle()
    start = time.perf_counter()
    tracer = run.trace("-p", target.pid, "-d", "0.1", prefix=["/usr/bin/time", "-f", "%M"])
    seconds = time.perf_counter() - start
    return 1e3 * seconds, int(tracer.finish().err.split()[-1]) / 1024


def measure_cost(run, report, build):
    target = build.start(run)
    timed_work(run, build, target)
    time_in_probes(run, report, build, target)
    if PAIRS:
        against_no_tracer(run, report, build, target)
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
