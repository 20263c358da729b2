"""Each command on an input, and on one ten times as large."""
import os
import re
import shutil
import subprocess
import time

import measure
from support.build import c_program
from support.kernel import Cgroup
from support.paths import GCBPF
from support.processes import wait_for

PEER_LOG = """
    usdt:{0}:gcbpf:pause_begin {{ @start[tid] = nsecs; @name[tid] = arg0; }}
    usdt:{0}:gcbpf:pause_end /@start[tid]/ {{
        printf("%s %d %d\\n", str(@name[tid]), pid, nsecs - @start[tid]); }}"""


def milliseconds(*command):
    """The best of three runs."""
    times = []
    for _ in range(3):
        started = time.monotonic()
        subprocess.run([str(word) for word in command], check=True, stdout=subprocess.DEVNULL,
                       stderr=subprocess.DEVNULL)
        times.append(1000 * (time.monotonic() - started))
    return min(times)


def running_a_command(report):
    def added(count):
        script = "sh", "-c", f"for i in $(seq {count}); do /bin/true; done"
        return milliseconds(GCBPF, "--", *script) - milliseconds(*script)

    report.growth("gcbpf --: added to a script of {} programs", "ms",
                  {count: added(count) for count in (100, 1000)})


def logging(run, report):
    ours, peer = (run.target(shutil.copy(measure.bench_program("pauses"), run.folder / name))
                  for name in ("ours", "peer"))
    for count in (100_000, 1_000_000):
        log = run.trace("log", "-p", ours.pid)
        our_ns = float(ours.ask(count))
        our_lines = log.stop().out.count("young")
        output = run.folder / "peer.log"
        script = PEER_LOG.format(peer.args[0]) + measure.BPFTRACE_READY
        output.write_text("")
        tracer = run.target("sh", "-c", 'exec "$@" >"$0" 2>&1', output, "bpftrace", "-q", "-B",
                            "line", "-p", peer.pid, "-e", script, ready=None)
        wait_for(lambda: "ready" in output.read_text(), "bpftrace")
        peer_ns = float(peer.ask(count))
        measure.stop(tracer)
        peer_lines = len(re.findall("^young", output.read_text(), re.M))
        report.figure(f"log, {count:,} pauses back to back: each costs", our_ns, "ns")
        report.figure("  under bpftrace", peer_ns, "ns")
        report.target("  lines lost", count - our_lines, at_most=0)
        report.figure("  lines that bpftrace lost", count - peer_lines)


def many_processes(run, report):
    def cpu(*command):
        tracer, _ = measure.start_gcbpf(run, *command, "--exe", program)
        measure.keep_pausing(targets, 5)  # the first pause of a process has work of its own
        percent = measure.percent_of_a_core(tracer.pid, lambda: measure.keep_pausing(targets, 5))
        measure.stop(tracer)
        return percent

    program = shutil.copy(measure.bench_program("pauses"), run.folder / "many")
    commands = {"the live view": (), "--json": ("--json",), "top": ("top",), "log": ("log",),
                "record": ("record", "--force", "-o", run.folder / "many.rec")}
    targets, listing, cpus = [], {}, {name: {} for name in commands}
    with Cgroup("pids") as group:
        for count in (100, 1000):
            while len(targets) < count:
                targets.append(run.target(program))
                group.add(targets[-1].pid)
            listing[count] = milliseconds(GCBPF, "list", "--cgroup", group.path)
            for name, command in commands.items():
                cpus[name][count] = cpu(*command)
        for target in targets:
            target.finish()
    report.growth("list, {} processes", "ms", listing)
    for name, values in cpus.items():
        report.growth(name + ", {} processes: CPU", "%", values)


def reading_recordings(run, report):
    files = {count: run.folder / f"{count}.rec" for count in (100_000, 1_000_000)}
    for count, path in files.items():
        run.gcbpf("record", "-o", path, "--", c_program("script.c"),
                  *f"repeat {count} pause young 0 done".split()).finish()
    for option in ("--json", "--html", "--trace", "--events"):
        report.growth(f"report {option}, {{}} pauses", "ms",
                      {count: milliseconds(GCBPF, "report", path, option, "-o", os.devnull)
                       for count, path in files.items()})
    report.growth("diff, {} pauses a side", "ms",
                  {count: milliseconds(GCBPF, "diff", path, path) for count, path in files.items()})


def main(run, report):
    report.figure("doctor", milliseconds(GCBPF, "doctor"), "ms")
    running_a_command(report)
    logging(run, report)
    many_processes(run, report)
    reading_recordings(run, report)
