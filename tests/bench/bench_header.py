"""What the probes of gcbpf.h cost a runtime, untraced and counted."""
import os
import shutil
import time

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


def seconds_to_run(program):
    """CPU time."""
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    pid = os.posix_spawn(program, [program, "-n", str(ALLOCATIONS)], {}, file_actions=quiet)
    usage = os.wait4(pid, 0)[2]
    time.sleep(0.01)
    return usage.ru_utime + usage.ru_stime


def cost_to_the_example(run, report):
    traced = shutil.copy(example("marksweep"), run.folder / "traced")
    programs = example("marksweep", "-DGCBPF_DISABLE"), example("marksweep"), traced
    tracer, _ = measure.start_gcbpf(run, "--exe", traced, "--events", "all")
    rounds = [[seconds_to_run(program) for program in programs] for _ in range(25)]
    without, untraced, counted = map(min, zip(*rounds))
    measure.stop(tracer)
    report.target("the example's allocations", ALLOCATIONS / without / 1e6, "M/s", at_least=20)
    report.target("slowdown with no tracer", 100 * (untraced / without - 1), "%", at_most=1)
    report.target("slowdown with every class on", 100 * (counted / without - 1), "%", at_most=5)


def main(run, report):
    (ns,) = measure.best_of([run.target(measure.bench_program("pauses"))], 10_000_000, 5)
    report.target("a pause's two probes with no tracer, loop included", ns, "ns", at_most=1)
    cost_of_an_event(run, report)
    cost_to_the_example(run, report)
