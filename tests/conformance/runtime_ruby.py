"""Ruby against its own events for entering and leaving the collector, GC.total_time and GC.stat."""
from functools import partial
from pathlib import Path

from conformance.harness import WORKLOADS, Account, Build, answer_as_account, cycles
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


def by_total_time(answer, folder):
    """Up to 3.2 its events lie inside its readings of the CPU clock, and those time each pause."""
    details = answer_as_account(answer, folder).details
    return Account.of_each(details["each_cpu_ns"], details)


def build(name, root, check=check, **options):
    return Build(name, "ruby", command(root), 10, check=check, **options)


BUILDS = [
    build("ruby-3.1-debian", debian, account=by_total_time, bench=True),
    build("ruby-3.4", partial(conda, "3.4"), check_unnamed, wide=True),
    build("ruby-4.0", conda, wide=True, ci=True),
]
