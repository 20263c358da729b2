"""Boehm against its collection events: linked in with symbols, and Debian's stripped library."""
from conformance.harness import WORKLOADS, Build, assert_spans_agree, stderr_piped
from support.build import c_program
from support.processes import counts

SOURCE = WORKLOADS / "boehm.c"


def check(process, account):
    assert counts(process) == {"mark": account.pauses, "mark/time to safepoint": account.pauses}
    assert process["cycles"] == account.details["collections"]
    assert counts(process, "stall")["clear marks"] == account.pauses
    assert_spans_agree(process, "stall", account.details["stalls_ns"], "finalize and start sweep")


def guile(folder):
    library = c_program(SOURCE, "-shared", "-fPIC", "-lgc", name="libaccount.so")
    return ["guile-3.0", "--no-auto-compile", WORKLOADS / "lists.scm", library]


def program(*flags):
    return lambda folder: [c_program(SOURCE, *flags)]


def build(name, command, rounds, **options):
    return Build(f"boehm-8.2-{name}", "boehm", command, rounds, check=check,
                 piped=stderr_piped(lambda folder: ["env", "GC_PRINT_STATS=1", *command(folder)]),
                 **options)


def is_pause(stop):
    return stop["kind"] == "pause"


BUILDS = [
    build("symbols", program("-l:libgc.a"), 12, stops_watcher=is_pause),
    build("stripped", program("-lgc"), 12, stops_watcher=is_pause),
    build("guile", guile, 20, bench=True),
]
