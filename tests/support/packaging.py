"""The targets of packaging/rules.mk, and a check that what they make can trace."""
import functools
import json
import os
import shlex
import subprocess

from support.paths import GCBPF, PYTHON, ROOT

PACKAGER = "Test Packager <packager@gcbpf.example>"
COLLECTIONS = 25
WORKLOAD = f"import gc; [gc.collect() for _ in range({COLLECTIONS})]; import os; os._exit(0)"


def shell(script, *arguments, **options):
    """The output of a script that must succeed. The settings of an outer make are kept from it."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    done = subprocess.run(["sh", "-ec", script, "sh", *map(str, arguments)], env=environment,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def make(*arguments):
    return shell('make "$@"', f"BUILD={os.path.relpath(GCBPF.parent, ROOT)}", *arguments, cwd=ROOT)


@functools.cache
def deb():
    return ROOT / make("deb", f"DEBEMAIL={PACKAGER}").split()[-1]


def trace_python(gcbpf):
    """A shell command, whose output is for assert_traced()."""
    return shlex.join([str(gcbpf), "--json", "--", PYTHON, "-c", WORKLOAD])


def assert_traced(output):
    *_, totals = (json.loads(line) for line in output.splitlines() if line.startswith('{"'))
    (process,) = totals["processes"]
    (full,) = (span for span in process["spans"] if span["path"] == ["generation 2"])
    assert (process["runtime"], full["count"]) == ("cpython", COLLECTIONS)
