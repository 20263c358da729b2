"""What taking a stack adds to a pause of CPython or Ruby, with few frames and with too many."""
import traps
from conformance.test_script_stacks import python, ruby
from conformance.harness import WORKLOADS
from support.paths import PYTHON

BUILDS = {
    "CPython 3.11": (lambda: [PYTHON, WORKLOADS / "stacks.py"], 20_000),
    "CPython 3.14": (lambda: python("3.14"), 20_000),
    "Ruby 3.1": (lambda: ruby("debian"), 3000),
    "Ruby 4.0": (lambda: ruby("4.0"), 3000),
}


def main(run, report):
    for name, (command, count) in BUILDS.items():
        target = run.target(*command())
        tracer = run.trace("-p", target.pid, "--json")
        for depth in (5, 100):
            _, spent = traps.sampled(run, target.pid,
                                     lambda: target.ask(f"descend({depth}, {count})"))
            report.target(f"{name}: a stack of {depth} more frames", spent.stack_ns / count / 1e3,
                          "us", at_most=20)
        tracer.stop()
        target.finish()
