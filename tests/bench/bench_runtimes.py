"""What tracing costs each runtime, on the conformance builds that are marked `bench`."""
import os
import statistics
import time

from conformance.harness import builds

PAIRS = int(os.environ.get("GCBPF_BENCH_PAIRS", 5))


def timed_work(run, build, target):
    """Seconds for one batch, and its mean pause in microseconds by the runtime's own account."""
    start = time.perf_counter()
    answer = target.ask(build.rounds)
    seconds = time.perf_counter() - start
    account = build.account(answer, run.folder)
    return seconds, account.pause_ns / account.pauses / 1e3


def measure_cost(run, report, build):
    target = build.start(run)
    timed_work(run, build, target)
    plain, traced = [], []
    for _ in range(PAIRS):
        plain.append(timed_work(run, build, target))
        tracer = run.trace("-p", target.pid, "--json")
        traced.append(timed_work(run, build, target))
        tracer.stop()
    target.finish()
    (seconds, pause), (traced_seconds, traced_pause) = (
        map(statistics.median, zip(*batches)) for batches in (plain, traced))
    report.target(f"{build.name}: run time added", 100 * (traced_seconds / seconds - 1), "%",
                  at_most=1)
    report.target(f"{build.name}: added to a pause of {pause:,.0f} us", traced_pause - pause, "us",
                  at_most=round(max(5, 0.02 * pause), 1))


def main(run, report):
    for build in builds():
        if build.bench:
            measure_cost(run, report, build)
