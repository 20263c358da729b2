"""An hour of Tomcat with stacks: its size on disk, and the time that its reports take."""
import resource
import subprocess

from servers import load
from servers.test_servers import tomcat
from support.paths import GCBPF
from support.recordings import read_messages, write_messages

SECONDS = 30  # for which one table of stacks lasts
REPEATS = 3600 // SECONDS


def record(run, classes=("spans", "spans,allocs")):
    server, port = tomcat(run, "Store", "-XX:+UseG1GC", "-Xmx256m", "-Xmn32m", "-Droutes=128")
    for events in classes:
        path = run.folder / f"{events}.rec"
        recorder = run.trace("record", "-p", server.pid, "--events", events, "-o", path)
        load.open_loop(port, per_second=40, seconds=SECONDS - 1)
        recorder.stop()
        yield events, path
    server.kill()


def repeated(path, seconds=3600):
    """Its blocks over and over, without the totals."""
    header, *blocks = read_messages(path)
    length_ns = blocks[-1].end_ns - blocks[0].start_ns
    yield header
    for turn in range(seconds // SECONDS):
        for block in blocks:
            block.is_last = turn == seconds // SECONDS - 1 and block is blocks[-1]
            block.ClearField("checksum")
            for tally in block.tallies:
                tally.ClearField("totals")
            yield block
            block.sequence += len(blocks)
            block.stacks.table += len(blocks)
            for field in ("start_ns", "end_ns", "interval_start_ns"):
                setattr(block, field, getattr(block, field) + length_ns)
            for times in filter(len, (block.events.end_ns, block.lone_origins.time_ns)):
                times[0] += length_ns


def seconds(*arguments):
    """Of CPU."""
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([GCBPF, *arguments], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start


def main(run, report):
    for events, path in record(run):
        hour = write_messages(path.with_suffix(".hour"), repeated(path))
        report.figure(f"{events}: an hour on disk", path.stat().st_size * REPEATS / 2**20, "MB")
        for form in ([], ["--json"], ["--html"], ["--pprof"]):
            report.figure(f"{events}: {' '.join(['report', *form])} takes",
                          min(seconds("report", *form, hour) for _ in range(3)), "s")
        report.figure(f"{events}: diff takes", seconds("diff", hour, hour), "s")
