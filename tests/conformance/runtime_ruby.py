"""Ruby against GC.total_time, GC.stat, and its own event for entering the collector."""
from pathlib import Path

from conformance.harness import WORKLOADS, Build, cycles
from support.build import c_program
from support.conda import environment
from support.processes import counts, spans


def command(root, *arguments):
    def words(folder):
        counter = c_program(WORKLOADS / "gc_entries.c", "-shared", "-fPIC", name="gc_entries.so")
        return [root() / "bin/ruby", "--disable-gems", WORKLOADS / "churn.rb", counter, *arguments]
    return words


def debian():
    return Path("/usr")


def conda():
    return environment("ruby4.0", "ruby=4.0")


def check(process, account):
    pauses = counts(process)
    for kind in ("minor", "major"):
        assert pauses[kind] == pauses[f"{kind}/mark"] == account.details[kind]
    assert process["cycles"] == account.details["minor"] + account.details["major"]
    assert pauses["incremental mark/mark"] and pauses["lazy sweep/sweep"]
    phases = sum(span["sum_ns"] for path, span in spans(process).items() if "/" in path)
    assert 0.9 < phases / process["pauses"]["sum_ns"] <= 1
    assert {"newobj", "method"} <= {cause for _, cause in cycles(process)}


BUILDS = [
    Build("ruby-3.1-debian", "ruby", command(debian), 30, check=check, bench=True),
    Build("ruby-4.0", "ruby", command(conda), 30, check=check, wide=True),
]
