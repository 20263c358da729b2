"""The time that a process spends in probes, from samples of its kernel stacks.

This resolves a few microseconds a pause, which no comparison of run times can. It leaves out what
a trap costs afterwards in colder caches, and the processor's own entry and return.
"""
import collections
import signal
import subprocess
import time

PERIOD_NS = 50_000
TRAP = ("exc_int3", "exc_debug", "uprobe")
Traps = collections.namedtuple("Traps", "cpu_ns trap_ns stack_ns")


def sampled(run, pid, work):
    """What `work` returns, and the time: all of it, that in traps, and that in taking stacks."""
    samples = run.folder / "perf.data"
    samples.unlink(missing_ok=True)
    perf = run.target("perf", "record", "-q", "-g", "--kernel-callchains", "-e", "cpu-clock", "-c",
                      PERIOD_NS, "-p", pid, "-o", samples, "--no-buildid", ready=None)
    time.sleep(0.7)
    result = work()
    perf.send_signal(signal.SIGINT)
    perf.finish()
    stacks = subprocess.check_output(["perf", "script", "-i", samples, "-F", "tid,ip,sym"],
                                     text=True).split("\n\n")
    trapped = [stack for stack in stacks if any(name in stack for name in TRAP)]
    walking = [stack for stack in trapped if "_origins_" in stack or "_walking_" in stack]
    return result, Traps(*(PERIOD_NS * len(part) for part in (stacks, trapped, walking)))
