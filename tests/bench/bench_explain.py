"""What --explain costs the rest of the host, and the program that it explains."""
import statistics
import time

import measure
from support.build import c_program
from support.injection import Go, ParallelJava


def under(run, options, work):
    """What `work` returns with gcbpf running with each set of options, in turns."""
    results = []
    for arguments in options:
        tracer, _ = measure.start_gcbpf(run, *arguments)
        results.append(work())
        measure.stop(tracer)
    return results


def cost_of_a_switch(run, report):
    target = run.target(c_program("script.c"))
    switcher = run.target("taskset", "-c", 0, measure.bench_program("switches"))
    options = ("-p", target.pid), ("-p", target.pid, "--explain")

    def switch_ns(in_pause):
        target.ask("begin pause open" * in_pause)
        (ns,) = measure.best_of([switcher], "", 5)
        target.ask("end pause" * in_pause)
        return ns

    rounds = [under(run, options, lambda: (switch_ns(False), switch_ns(True))) for _ in range(7)]
    plain, between, during = (min(round[side][state] for round in rounds)
                              for side, state in ((0, 0), (1, 0), (1, 1)))
    report.figure("a context switch elsewhere", plain, "ns")
    report.target("with --explain, between pauses", 100 * (between / plain - 1), "% more",
                  at_most=6)
    report.target("with --explain, during a pause", 100 * (during / plain - 1), "% more", at_most=6)


def cost_to_a_workload(run, report, name, victim):
    def seconds():
        started = time.monotonic()
        victim.work()
        return time.monotonic() - started

    options = ("-p", victim.target.pid), ("-p", victim.target.pid, "--explain")
    ratios = [explained / plain for plain, explained in (
        under(run, options, seconds) for _ in range(21))]
    report.target(f"--explain on {name}", 100 * (statistics.median(ratios) - 1), "% more",
                  at_most=2)


def main(run, report):
    cost_of_a_switch(run, report)
    java, go = ParallelJava(run), Go(run)
    java.lines = 10
    go.line, go.lines = "churn", 10
    cost_to_a_workload(run, report, "a JVM that does nothing but collect", java)
    cost_to_a_workload(run, report, "a Go program that does nothing but allocate", go)
