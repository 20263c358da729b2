"""What the probes of gcbpf.h cost a runtime, untraced and counted."""
import os
import shutil
import statistics
from pathlib import Path

import measure
from support.examples import example

ALLOCATIONS = 10_000_000


def cost_of_an_event(run, report):
    program = measure.bench_program("events")
    without = run.target(measure.bench_program("events", "-DGCBPF_DISABLE"))
    untraced, counted, peer = (run.target(shutil.copy(program, run.folder / name))
                               for name in ("untraced", "counted", "peer"))
    tracers = (measure.start_gcbpf(run, "-p", counted.pid)[0], measure.start_bpftrace(
        run, peer.pid, f"usdt:{peer.args[0]}:gcbpf:alloc {{ @count = count(); }}")[0])
    loop_ns, untraced_ns, one_ns = measure.best_of([without, untraced, counted], "1 20000000", 15)
    (eight_ns,) = measure.best_of([counted], "8 5000000", 15)
    (peer_ns,) = measure.best_of([peer], "1 50000", 15)
    report.target("an event with no tracer adds", untraced_ns - loop_ns, "ns", at_most=1)
    report.figure("a counted event, loop included", one_ns, "ns")
    report.figure("an event that bpftrace counts", peer_ns, "ns")
    report.target("bpftrace against gcbpf", peer_ns / one_ns, "x", at_least=300)
    report.target("8 threads against 1", round(eight_ns / one_ns, 1), "x", at_most=1)
    for tracer in tracers:
        measure.stop(tracer)


def seconds_to_run(*programs):
    """The CPU time of each. They share one core, so that the host's noise reaches all alike."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    pids = [os.posix_spawnp("taskset", ["taskset", "-c", "0", program, "-n", str(ALLOCATIONS)],
                            os.environ, file_actions=quiet) for program in programs]
    return [usage.ru_utime + usage.ru_stime for _, _, usage in (os.wait4(pid, 0) for pid in pids)]


def cost_to_the_example(run, report):
    without, untraced = example("marksweep", "-DGCBPF_DISABLE"), example("marksweep")
    bare = "-include", Path(__file__).with_name("bare_events.h")
    traced = shutil.copy(untraced, run.folder / "traced")
    programs = (without, untraced, traced, example("marksweep", *bare),
                example("marksweep", *bare, "-DBARE_COUNTERS"))
    tracer, _ = measure.start_gcbpf(run, "--exe", traced, "--events", "all")
    rounds = [seconds_to_run(*programs) for _ in range(15)]
    measure.stop(tracer)
    _, idle, counted, branches, counters = (
        statistics.median(100 * (seconds[i] / seconds[0] - 1) for seconds in rounds)
        for i in range(len(programs)))
    (seconds,) = min(seconds_to_run(without) for _ in range(5))
    report.target("the example's allocations", ALLOCATIONS / seconds / 1e6, "M/s", at_least=20)
    report.target("slowdown with no tracer", idle, "%", at_most=3)
    report.figure("the floor: a bare branch for each event", branches, "%")
    report.target("slowdown with every class on", counted, "%", at_most=15)
    report.figure("the floor: two bare additions for each event", counters, "%")


def main(run, report):
    (ns,) = measure.best_of([run.target(measure.bench_program("pauses"))], 10_000_000, 5)
    report.target("a pause's two probes with no tracer, loop included", ns, "ns", at_most=1)
    cost_of_an_event(run, report)
    cost_to_the_example(run, report)
