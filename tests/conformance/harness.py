"""Compares gcbpf with a runtime's own account of its collections, and with what its program felt.

A runtime is one file here, runtime_NAME.py, with a list BUILDS, and a workload in workloads/.

The workload prints "ready", and collects nothing while it waits. For each line of input, a number,
it does that many rounds of work and answers with one line. The Build's `account` makes an Account
of the answer or of the log. By default the answer is JSON, whose "pauses_ns" has the length of
each pause, in order.

If $GAPS is set, one thread reads the clock again and again during the rounds: the only thread
between its allocations, or else one that allocates nothing and sleeps briefly. It keeps each two
successive readings that are over 50 us apart. Before it answers, the workload overwrites the file
$GAPS with a line "START END" for each, in nanoseconds of CLOCK_MONOTONIC or CLOCK_REALTIME. Read
the clock right before and after a forced collection too.

If the runtime has a GC log, the Build's `piped` starts the workload with that going into the pipe
FOLDER/gc.pipe. The harness blocks the pipe at times, and copies it to FOLDER/gc.log.
"""
import contextlib
import dataclasses
import importlib
import json
import os
import re
import statistics
import time
from pathlib import Path
from typing import Callable

from conformance.witnesses import Preemption
from support import recordings
from support.build import built
from support.processes import spans

WORKLOADS = Path(__file__).parent / "workloads"
SHORTEST_GAP_NS = 50_000
LONG_NS = 20_000_000  # the kernel counts stolen time in ticks, so less can pass unaccounted
BUCKET_RATIO = 2 ** (1 / 32)


@dataclasses.dataclass
class Account:
    """What a runtime says of the rounds that it has just done."""
    pauses: int
    pause_ns: float
    details: object = None  # whatever else its build's `check` needs
    median_ns: float = None
    each_ns: list = None  # in the order in which they ended

    @classmethod
    def of_each(cls, pauses_ns, details):
        return cls(len(pauses_ns), sum(pauses_ns), details, statistics.median(pauses_ns or [0]),
                   pauses_ns)


def answer_as_account(answer, folder):
    details = json.loads(answer)
    if "pauses_ns" in details:
        return Account.of_each(details["pauses_ns"], details)
    return Account(details["pauses"], details["pause_ns"], details, details.get("median_ns"))


def new_text(log):
    """What has been added to a log since the last call."""
    mark = log.with_suffix(".read")
    start = int(mark.read_text()) if mark.exists() else 0
    text = log.read_text()
    mark.write_text(str(len(text)))
    return text[start:]


def stderr_piped(command, *more):
    """A Build's `piped`, for a runtime that logs to stderr when it is given `more` words."""
    return lambda folder: ["sh", "-c", 'exec "$@" 2>"$0"', folder / "gc.pipe", *command(folder),
                           *more]


def stripped(path):
    """A copy with no symbols."""
    path = path.resolve()
    return built(path.name, [path], lambda output: ["strip", "-o", output, path])


@dataclasses.dataclass
class Build:
    name: str
    runtime: str  # as in gcbpf's JSON
    command: Callable  # (folder for its logs) -> the words that start the workload
    rounds: int
    account: Callable = answer_as_account  # (answer, folder) -> Account; called after each answer
    check: Callable = None  # (gcbpf's JSON for the process, Account): asserts more than the pauses
    environment: dict = dataclasses.field(default_factory=dict)
    options: tuple = ()  # for gcbpf
    wide: bool = False
    ci: bool = False  # whether CI runs it, although it is wide
    bench: bool = False  # whether `make bench` measures it
    piped: Callable = None  # like `command`, with the GC log going into gc.pipe
    # Where the runtime times another stretch than the pause: (gcbpf's JSON with its "events",
    # Account) -> the lengths to compare with the account's each_ns.
    comparable: Callable = None
    stops_watcher: Callable = lambda pause: True  # whether the thread with the gaps must feel it
    ends_after_waking: bool = False  # then the woken threads may preempt the end of most pauses

    def start(self, run, command=None, **environment):
        for mark in run.folder.glob("*.read"):
            mark.unlink()
        return run.target(*(command or self.command)(run.folder),
                          env={**os.environ, **self.environment, **environment})

    def start_watched(self, run, reader=None):
        """Starts it with $GAPS, and gets its start-up's collections out of the account."""
        target = self.start(run, reader and self.piped, GAPS=str(run.folder / "gaps"))
        answer = target.ask(0)
        if reader:
            reader.step()
        self.account(answer, run.folder)
        return target

    def work(self, run, target):
        return self.account(target.ask(self.rounds), run.folder)


def builds():
    files = sorted(Path(__file__).parent.glob("runtime_*.py"))
    return [build for file in files
            for build in importlib.import_module(f"conformance.{file.stem}").BUILDS]


def finish(target):
    target.finish()
    assert target.returncode == 0, "the target was harmed"


def aggregate(run, build, target):
    """The default mode's totals for one batch of rounds, and the runtime's account of the batch."""
    tracer = run.trace("-p", target.pid, "--json", *build.options)
    account = build.work(run, target)
    return tracer.stop().process, account


def measure(run, build):
    """aggregate(), on a process of its own."""
    target = build.start(run)
    build.account(target.ask(0), run.folder)
    result = aggregate(run, build, target)
    finish(target)
    return result


def record(run, build, target, meanwhile=contextlib.nullcontext()):
    """As aggregate(), from a recording. The JSON also has "events", in the order of their ends,
    and "answered_unix_ns"."""
    path = run.folder / "gc.rec"
    tracer = run.trace("record", "-p", target.pid, "--force", "-o", path, *build.options)
    with Preemption(target.pid) as preemption, meanwhile:
        answer = target.ask(build.rounds)
        answered_ns = time.time_ns()
    account = build.account(answer, run.folder)
    tracer.stop()
    report = recordings.report(path)
    (process,) = report["processes"]
    assert report["lost"] == 0
    process["events"] = sorted(recordings.events(path), key=lambda event: edges(event)[1])
    process["answered_unix_ns"] = answered_ns
    return process, account, preemption


def edges(event):
    return event["start_unix_ns"], event["start_unix_ns"] + event["duration_ns"]


def events(process, *kinds):
    return [event for event in process["events"] if event["kind"] in kinds]


def tolerance_ns(length_ns):
    return max(0.03 * length_ns, 3000)


def assert_each_agrees(ours_ns, own_ns):
    """The counts are equal, and the median difference of a pair is within the tolerance."""
    assert len(ours_ns) == len(own_ns) > 0
    pairs = list(zip(ours_ns, own_ns))
    median = statistics.median(abs(ours - own) / tolerance_ns(own) for ours, own in pairs)
    assert median <= 1, f"(gcbpf, runtime) in ns: {pairs[:40]}"


def assert_histogram_agrees(stats, own_ns):
    """The same for statistics in gcbpf's JSON, which keep no order: half must find a partner."""
    bounds = sorted(bound for item in stats for bound, count in item["buckets"]
                    for _ in range(count))
    assert sum(item["count"] for item in stats) == len(bounds) == len(own_ns) > 0
    unpaired, paired = bounds[::-1], 0
    for own in sorted(own_ns):
        while unpaired and unpaired[-1] < own - tolerance_ns(own):
            unpaired.pop()
        if unpaired and unpaired[-1] / BUCKET_RATIO <= own + tolerance_ns(own):
            unpaired.pop()
            paired += 1
    assert 2 * paired >= len(own_ns), f"gcbpf has {bounds}, and the runtime {sorted(own_ns)}"


def assert_spans_agree(process, kind, own_ns, path="[^/]*"):
    """Compares the spans of a type whose path matches, such as "stall", with the runtime's."""
    if "events" in process:
        assert_each_agrees([event["duration_ns"] for event in process["events"]
                            if event.get("type") == kind
                            and re.fullmatch(path, "/".join(event["path"]))], own_ns)
    else:
        assert_histogram_agrees([span for name, span in spans(process, kind).items()
                                 if re.fullmatch(path, name)], own_ns)


def read_gaps(folder):
    """The workload's gaps, on the clock of gcbpf's events."""
    offset = max(time.time_ns() - time.monotonic_ns() for _ in range(9))
    gaps = [tuple(map(int, line.split())) for line in (folder / "gaps").read_text().splitlines()]
    return [gap if gap[0] > offset else (gap[0] + offset, gap[1] + offset) for gap in gaps]


def overlap(one, other):
    return max(0, min(one[1], other[1]) - max(one[0], other[0]))


def assert_within_gaps(pauses, gaps, preemption, ends_after_waking):
    """No pause is longer than the gap around it. Threads still run in its time to safepoint, and
    the thread that ends it can be preempted by those that it has woken."""
    shares = []
    for pause in pauses:
        start, end = edges(pause)
        start += pause.get("time_to_safepoint_ns", 0)
        gap_ns = max((gap[1] - gap[0] for gap in gaps if gap[0] < end and start < gap[1]),
                     default=SHORTEST_GAP_NS)
        excess = end - start - gap_ns
        preempted = preemption.at_most_ns(start, end)
        assert excess <= LONG_NS + preempted, (
            f"the program stood still for only {gap_ns} ns of {pause}")
        shares.append((excess - preempted * ends_after_waking) / tolerance_ns(gap_ns))
    assert statistics.median(shares) <= 1, "most pauses are longer than the gaps around them"


def assert_gaps_are_seen(stops, gaps, preemption):
    """No long part of a gap in a collection is unseen. The counts agree, so the runtime has no
    collection in a gap where gcbpf has none."""
    for gap in gaps:
        if (length := gap[1] - gap[0]) > LONG_NS:
            seen = sum(overlap(gap, edges(stop)) for stop in stops)
            assert not seen or length - seen <= LONG_NS + preemption.at_most_ns(*gap), (
                f"the program stood still for {length} ns, of which gcbpf saw {seen}")


def assert_felt(run, build, process, preemption):
    """ZGC goes on collecting for a while after the answer, when no thread reads the clock."""
    gaps = read_gaps(run.folder)
    watched = [pause for pause in events(process, "pause")
               if build.stops_watcher(pause) and edges(pause)[0] < process["answered_unix_ns"]]
    assert_within_gaps(watched, gaps, preemption, build.ends_after_waking)
    assert_gaps_are_seen(
        list(filter(build.stops_watcher, events(process, "pause", "stall", "other_stop"))), gaps,
        preemption)


def cycles(process):
    """How many cycles there were of each (name, cause)."""
    return {re.fullmatch(r"(.*?)(?: \((.*)\))?", name).groups(): cycle["count"]
            for name, cycle in process["cycles_by_name"].items()}
