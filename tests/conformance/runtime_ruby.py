"""Ruby against GC.total_time, GC.stat, and its own event for entering the collector."""
from functools import partial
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


def conda(version="4.0"):
    return environment(f"ruby{version}", f"ruby={version}")


def check(process, account):
    pauses = counts(process)
    for kind in ("minor", "major"):
        assert pauses[kind] == pauses[f"{kind}/mark"] == account.details[kind]
    assert process["cycles"] == account.details["minor"] + account.details["major"]
    assert pauses["incremental mark/mark"] and pauses["lazy sweep/sweep"]
    phases = sum(span["sum_ns"] for path, span in spans(process).items() if "/" in path)
    assert 0.9 < phases / process["pauses"]["sum_ns"] <= 1
    assert {"newobj", "method"} <= {cause for _, cause in cycles(process)}


def check_unnamed(process, account):
    """Where no layout is known."""
    collections = account.details["minor"] + account.details["major"]
    assert process["cycles"] == counts(process)["collection"] == collections


def on_a_cpu(process):
    """Ruby counts CPU time, which leaves out what a busy machine adds to a pause."""
    return {"count": process["pauses"]["count"],
            "sum_ns": process["pauses"]["sum_ns"] - process["explain"]["waiting_ns"]}


def build(name, root, check=check, **options):
    return Build(name, "ruby", command(root), 30, check=check, options=("--explain",),
                 measured=on_a_cpu, **options)


BUILDS = [
    build("ruby-3.1-debian", debian, bench=True),
    build("ruby-3.4", partial(conda, "3.4"), check_unnamed, wide=True),
    build("ruby-4.0", conda, wide=True),
]
