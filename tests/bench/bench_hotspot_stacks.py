"""What HotSpot's stacks cost: a trigger's walk after a pause, and --events allocs at 1 GB/s."""
import traps
from conformance.runtime_hotspot import home
from support.build import java_classes

WALKS = 1000


def sampled(run, options, command, *events):
    """gcbpf's totals, and the target's time. The JIT is warm, and the stacks have been seen."""
    target = run.target(home(17) / "bin/java", *options, "-cp", java_classes("Callers.java", 8),
                        "Callers")
    tracer = run.trace("-p", target.pid, "--json", *events)
    target.ask(command)
    _, spent = traps.sampled(run, target.pid, lambda: target.ask(command))
    process = tracer.stop().process
    target.finish()
    return process, spent


def main(run, report):
    process, spent = sampled(run, ["-XX:+UseSerialGC", "-Xmx32m"], f"explicit {WALKS}")
    depth = max(len(trigger["stack"]) for trigger in process["triggers"])
    report.target(f"a trigger of {depth} calls, after a full collection",
                  spent.stack_ns / WALKS / 1e3, "us", at_most=20)
    _, spent = sampled(run, ["-XX:+UseG1GC", "-Xms512m", "-Xmx512m"], "flood 4", "--events",
                       "allocs")
    report.target("--events allocs at 1 GB/s: in probes", 100 * spent.trap_ns / 4e9, "% of a CPU",
                  at_most=2)
