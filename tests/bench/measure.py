"""What the benchmarks measure of a tracer itself."""
import re
import signal
import subprocess
import time
from pathlib import Path

from support.build import c_program
from support.kernel import keeper_of
from support.paths import GCBPF, ROOT
from support.processes import process_cpu_seconds

# BEGIN runs before the other probes are attached, and an interval only after.
BPFTRACE_READY = ' interval:ms:5 /!@said/ { @said = 1; printf("ready\\n"); }'


def bench_program(name, *flags, **options):
    return c_program(ROOT / f"tests/bench/{name}.c", *flags, **options)


def best_of(targets, line, rounds):
    """Each target's least answer. They take turns, so that all see the same machine."""
    answers = [[float(target.ask(line)) for target in targets] for _ in range(rounds)]
    return [min(column) for column in zip(*answers)]


def keep_pausing(targets, seconds):
    """Has each of these copies of pauses.c pause five times a second."""
    for _ in range(seconds):
        started = time.monotonic()
        for target in targets:
            target.ask(5)
        time.sleep(max(0, 1 - (time.monotonic() - started)))


def median_interval(values):
    """A 95% confidence interval for their median, from ranks alone."""
    outside = max(0, int(len(values) / 2 - 0.98 * len(values) ** 0.5))
    return sorted(values)[outside], sorted(values)[-1 - outside]


def children(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def megabytes(pid):
    """Peak resident memory with what its children add, and the memory of BPF maps and programs."""
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024
    for child in children(pid):
        rollup = Path(f"/proc/{child}/smaps_rollup").read_text()
        peak += 1024 * sum(map(int, re.findall(r"Private_\w+:\s*(\d+)", rollup)))
    # A ring buffer is mapped twice over, and is counted below as a map.
    peak -= 1024 * sum(map(int, re.findall(r"anon_inode:bpf-map\n(?:.*\n)*?Rss:\s*(\d+)",
                                           Path(f"/proc/{pid}/smaps").read_text())))
    objects = {}
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        if found := re.search(r"memlock:\s*(\d+)\n(\w+_id:.*)", info.read_text()):
            objects[found[2]] = int(found[1])
    return peak / 2**20, sum(objects.values()) / 2**20


def cpu_seconds(pid):
    """From the CPU clocks of the process and of its keeper."""
    return sum(process_cpu_seconds(each) for each in (pid, keeper_of(pid)) if each)


def percent_of_a_core(pid, work):
    started, before = time.monotonic(), cpu_seconds(pid)
    work()
    return 100 * (cpu_seconds(pid) - before) / (time.monotonic() - started)


def let_the_kernel_settle():
    """It frees a tracer's programs after that has exited, which holds up the next one's start."""
    time.sleep(0.5)


def start_gcbpf(run, *arguments):
    """It, and the milliseconds until it was tracing."""
    started = time.monotonic()
    tracer = run.target("sh", "-c", 'exec "$@" 2>&1 >/dev/null', "sh", GCBPF, *arguments,
                        ready=None)
    while not (line := tracer.hear()).startswith("Tracing"):
        assert line, "gcbpf did not start"
    return tracer, (time.monotonic() - started) * 1000


def start_bpftrace(run, pid, script):
    started = time.monotonic()
    tracer = run.target("bpftrace", "-q", "-B", "line", "-p", pid, "-e", script + BPFTRACE_READY,
                        stderr=subprocess.DEVNULL)
    return tracer, (time.monotonic() - started) * 1000


def stop(tracer):
    """The milliseconds from Ctrl-C until it has exited."""
    time.sleep(0.1)
    started = time.monotonic()
    tracer.send_signal(signal.SIGINT)
    try:
        tracer.communicate(timeout=3)
    except subprocess.TimeoutExpired:  # bpftrace misses a signal that comes while it is busy
        return stop(tracer)
    return (time.monotonic() - started) * 1000
