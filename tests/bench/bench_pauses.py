"""What a pause costs the target, and what gcbpf itself costs, beside bpftrace."""
import os
import shutil
import statistics
import time

import floors
import measure

SAME_JOB = """
    usdt:{0}:gcbpf:pause_begin {{ @start[tid] = nsecs; }}
    usdt:{0}:gcbpf:pause_end /@start[tid]/ {{
        $ns = nsecs - @start[tid]; delete(@start[tid]);
        @hist = hist($ns); @stats = stats($ns); @max = max($ns); }}
    usdt:{0}:gcbpf:phase_begin {{ @phase[tid] = nsecs; }}
    usdt:{0}:gcbpf:phase_end /@phase[tid]/ {{
        $ns = nsecs - @phase[tid]; delete(@phase[tid]);
        @phase_hist = hist($ns); @phase_stats = stats($ns); @phase_max = max($ns); }}"""
LINES = ("2000", "500 4")  # how many pauses, and their phases


def pausing(run, name):
    """Each has its own file, so that it runs under one tracer's probes only."""
    return run.target(shutil.copy(measure.bench_program("pauses"), run.folder / name))


def start_peer(run, target):
    return measure.start_bpftrace(run, target.pid, SAME_JOB.format(target.args[0]))


def one_trial(run, number):
    """Nanoseconds for each kind of pause under each contender. They take turns on one core."""
    targets = bare, ours, peer = [pausing(run, f"trial{number}-{i}") for i in range(3)]
    holders = floors.attach(run, bare.pid, "empty")
    tracers = measure.start_gcbpf(run, "-p", ours.pid)[0], start_peer(run, peer)[0]
    for target in targets:
        os.sched_setaffinity(target.pid, {0})
    rounds = [[float(target.ask(line)) for line in LINES for target in targets] for _ in range(30)]
    for tracer in tracers:
        measure.stop(tracer)
    for program in (*holders, *targets):
        program.finish()
    return [statistics.median(ns) for ns in zip(*rounds)]


def cost_of_a_pause(run, report):
    """One attachment differs from the next by up to 30 ns, so this takes the mean of many."""
    means = [statistics.mean(ns) for ns in zip(*(one_trial(run, number) for number in range(15)))]
    plain, phased = means[:3], means[3:]
    for what, (empty_ns, our_ns, peer_ns), least in (("a pause", plain, 2.2),
                                                     ("a pause with four phases", phased, 8)):
        report.figure(f"{what} under an empty program", empty_ns, "ns")
        report.figure(f"{what} under gcbpf", our_ns, "ns")
        report.figure(f"{what} under bpftrace", peer_ns, "ns")
        report.target(f"bpftrace against gcbpf, {what}", peer_ns / our_ns, "x", at_least=least)
    report.target("a phase under gcbpf", (phased[1] - plain[1]) / 4, "ns", at_most=60)


def cost_of_the_tracer(run, report):
    ours, peer = pausing(run, "ours"), pausing(run, "peer")
    tracers = measure.start_gcbpf(run, "-p", ours.pid)[0], start_peer(run, peer)[0]
    our_ns, _ = measure.best_of([ours, peer], 20_000, rounds=5)
    (our_peak, our_maps), (peer_peak, peer_maps) = (measure.megabytes(one.pid) for one in tracers)
    report.figure("gcbpf's peak resident memory", our_peak, "MB")
    report.figure("gcbpf's kernel maps", our_maps, "MB")
    report.figure("bpftrace's peak resident memory", peer_peak, "MB")
    report.figure("bpftrace's kernel maps", peer_maps, "MB")
    report.target("bpftrace's memory against gcbpf's, resident", peer_peak / our_peak, "x",
                  at_least=5)
    report.figure("the same with kernel maps", (peer_peak + peer_maps) / (our_peak + our_maps), "x")
    measure.stop(tracers[1])
    for what, work in (("no pauses", lambda: time.sleep(5)),
                       ("pauses back to back", lambda: ours.ask(5e9 // our_ns))):
        report.target(f"gcbpf's CPU with {what}", measure.percent_of_a_core(tracers[0].pid, work),
                      "%", at_most=0.1)
    measure.stop(tracers[0])


def starting_and_stopping(run, report):
    target, rounds = pausing(run, "idle"), []
    for _ in range(9):
        measure.let_the_kernel_settle()
        ours, our_start = measure.start_gcbpf(run, "-p", target.pid)
        our_stop = measure.stop(ours)
        measure.let_the_kernel_settle()
        peer, peer_start = start_peer(run, target)
        rounds.append((our_start, our_stop, peer_start, measure.stop(peer)))
    our_start, our_stop, peer_start, peer_stop = map(statistics.median, zip(*rounds))
    report.figure("gcbpf is tracing after", our_start, "ms")
    report.figure("bpftrace is tracing after", peer_start, "ms")
    report.target("gcbpf exits after Ctrl-C in", our_stop, "ms", at_most=250)
    report.figure("bpftrace exits after Ctrl-C in", peer_stop, "ms")


def main(run, report):
    cost_of_a_pause(run, report)
    cost_of_the_tracer(run, report)
    starting_and_stopping(run, report)
