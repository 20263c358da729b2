"""gcbpf beside libbpf-tools' javagc, on a JVM whose own log is the judge."""
import re
import statistics
import time

import measure
from conformance.harness import builds


def start_javagc(run, pid):
    started = time.monotonic()
    tracer = run.target("stdbuf", "-oL", "/usr/sbin/javagc", "-p", pid, "-t", 1, ready=None)
    assert tracer.hear().startswith("Tracing")
    return tracer, (time.monotonic() - started) * 1000


def accuracy(run, report, build):
    target = build.start(run)
    build.account(target.ask(0), run.folder)
    ours = run.trace("-p", target.pid, "--json")
    peer, _ = start_javagc(run, target.pid)
    account = build.work(run, target)
    time.sleep(0.3)
    pauses = ours.stop().process["pauses"]
    peer.terminate()
    peer_us = [int(us) for us in re.findall(r"^[\d:]{8} .* (\d+) *$", peer.finish(), re.M)]
    for who, count, ms in (("the JVM's log", account.pauses, account.pause_ns / 1e6),
                           ("gcbpf", pauses["count"], pauses["sum_ns"] / 1e6),
                           ("javagc", len(peer_us), sum(peer_us) / 1e3)):
        report.figure(f"{build.name}: {who} has {count} pauses, of", ms, "ms")
    return target


def cost(run, report, target):
    for who, start in (("gcbpf", lambda: measure.start_gcbpf(run, "-p", target.pid)),
                       ("javagc", lambda: start_javagc(run, target.pid))):
        rounds = []
        for _ in range(3):
            measure.let_the_kernel_settle()
            tracer, start_ms = start()
            rounds.append((start_ms, measure.megabytes(tracer.pid)[0], measure.stop(tracer)))
        for what, unit, values in zip(("start", "peak resident memory", "exit"), ("ms", "MB", "ms"),
                                      zip(*rounds)):
            report.figure(f"{who} on the JVM: {what}", statistics.median(values), unit)


def main(run, report):
    for build in builds():
        if build.name in ("hotspot-17-g1", "hotspot-17-zgc"):
            target = accuracy(run, report, build)
            if build.name.endswith("zgc"):
                cost(run, report, target)
            target.finish()
