"""What Go's samples of allocation cost, and a walk of its stack."""
import json

import traps
from conformance.runtime_go import program


def sampled(run, variant, line, *options):
    target = run.target(program("1.19", variant, "stacks.go"))
    tracer = run.trace("--json", "-p", target.pid, *options)
    own, spent = traps.sampled(run, target.pid, lambda: json.loads(target.ask(line)))
    tracer.stop()
    return own, spent


def main(run, report):
    own, spent = sampled(run, "plain", "explicit 1000")
    report.target("a stack of 16 calls", spent.stack_ns / own["cycles"] / 1e3, "us", at_most=20)
    _, usual = sampled(run, "plain", "allocate 2000")
    for variant, what in (("profiled", "the heap profile"), ("plain", "refills")):
        own, spent = sampled(run, variant, "allocate 2000", "--events", "allocs")
        report.target(f"--events allocs at 1 GB/s, by {what}",
                      100 * (spent.trap_ns - usual.trap_ns) / own["bytes"], "% of a core",
                      at_most=2)
