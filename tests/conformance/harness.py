"""Compares gcbpf with a runtime's own account of its collections.

A runtime is one file here, runtime_NAME.py, with a list BUILDS, and a workload in workloads/. The
workload prints "ready", and collects nothing while it waits. For each line of input, a number, it
does that many rounds of work and answers with one line.
"""
import dataclasses
import importlib
import json
import operator
import os
import re
import statistics
from pathlib import Path
from typing import Callable

from support.build import built

WORKLOADS = Path(__file__).parent / "workloads"
TOLERANCE = 0.05
SLACK_NS = 10_000  # for each pause, where pauses are that short


@dataclasses.dataclass
class Account:
    """What a runtime says of the rounds that it has just done."""
    pauses: int
    pause_ns: float
    details: object = None  # whatever else its build's `check` needs
    median_ns: float = None

    @classmethod
    def of_each(cls, pauses_ns, details):
        return cls(len(pauses_ns), sum(pauses_ns), details, statistics.median(pauses_ns or [0]))


class TotalsDiffer(AssertionError):
    pass


def answer_as_account(answer, folder):
    """For a workload that answers in JSON, with "pauses" and "pause_ns"."""
    details = json.loads(answer)
    return Account(details["pauses"], details["pause_ns"], details, details.get("median_ns"))


def new_text(log):
    """What has been added to a log since the last call."""
    mark = log.with_suffix(".read")
    start = int(mark.read_text()) if mark.exists() else 0
    text = log.read_text()
    mark.write_text(str(len(text)))
    return text[start:]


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
    bench: bool = False  # whether `make bench` measures it
    measured: Callable = operator.itemgetter("pauses")  # the part of gcbpf's JSON to compare

    def start(self, run):
        for mark in run.folder.glob("*.read"):
            mark.unlink()
        return run.target(*self.command(run.folder), env={**os.environ, **self.environment})

    def work(self, run, target):
        return self.account(target.ask(self.rounds), run.folder)


def builds():
    files = sorted(Path(__file__).parent.glob("runtime_*.py"))
    return [build for file in files
            for build in importlib.import_module(f"conformance.{file.stem}").BUILDS]


def measure(run, build):
    """gcbpf's totals for one batch of rounds, and the runtime's account of the same batch."""
    target = build.start(run)
    build.account(target.ask(0), run.folder)
    tracer = run.trace("-p", target.pid, "--json", *build.options)
    account = build.work(run, target)
    process = tracer.stop().process
    target.finish()
    assert target.returncode == 0, "the target was harmed"
    return process, account


def assert_agrees(stats, count, total_ns):
    """`stats` is from gcbpf's JSON: the count is exact, and the total is within the tolerance."""
    assert stats["count"] == count > 0
    if abs(stats["sum_ns"] - total_ns) > max(TOLERANCE * total_ns, SLACK_NS * count):
        raise TotalsDiffer(f"gcbpf has {stats['sum_ns'] / 1e6:.3f} ms in {count}, "
                           f"and the runtime {total_ns / 1e6:.3f} ms")


def total(stats):
    """The count and sum of several spans, for assert_agrees()."""
    stats = list(stats)
    return {key: sum(item[key] for item in stats) for key in ("count", "sum_ns")}


def cycles(process):
    """How many cycles there were of each (name, cause)."""
    return {re.fullmatch(r"(.*?)(?: \((.*)\))?", name).groups(): cycle["count"]
            for name, cycle in process["cycles_by_name"].items()}
