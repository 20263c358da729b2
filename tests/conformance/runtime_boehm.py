"""Boehm against its collection events: linked in with symbols, and Debian's stripped library."""
from conformance.harness import WORKLOADS, Build
from conformance.stalls import assert_stalls_agree
from support.build import c_program
from support.processes import counts

SOURCE = WORKLOADS / "boehm.c"


def check(process, account):
    assert counts(process) == {"mark": account.pauses, "mark/time to safepoint": account.pauses}
    assert process["cycles"] == account.details["collections"]
    assert_stalls_agree(process, account)


def guile(folder):
    library = c_program(SOURCE, "-shared", "-fPIC", "-lgc", name="libaccount.so")
    return ["guile-3.0", "--no-auto-compile", WORKLOADS / "lists.scm", library]


BUILDS = [
    Build("boehm-8.2-symbols", "boehm", lambda folder: [c_program(SOURCE, "-l:libgc.a")], 20,
          check=check),
    Build("boehm-8.2-guile", "boehm", guile, 40, check=check, bench=True),
]
