"""Ruby against its own events for entering and leaving the collector, and GC.stat."""
from functools import partial
from pathlib import Path

from conformance.harness import WORKLOADS, Build, cycles, stripped
from support import musl
from support.build import c_program
from support.conda import environment
from support.processes import counts, spans


def command(root, *arguments, compiler="gcc"):
    def words(folder):
        counter = c_program(WORKLOADS / "gc_entries.c", "-shared", "-fPIC", name="gc_entries.so",
                            compiler=compiler)
        return [root() / "bin/ruby", "--disable-gems", WORKLOADS / "churn.rb", counter, *arguments]
    return words


def debian():
    return Path("/usr")


def conda(version="4.0"):
    return environment(f"ruby{version}", f"ruby={version}")


def home(version):
    return {"debian": debian, "musl": musl.ruby}.get(version, partial(conda, version))()


def check(process, account):
    pauses = counts(process)
    for kind in ("minor", "major"):
        assert pauses[kind] == pauses[f"{kind}/mark"] == account.details[kind]
    assert process["cycles"] == account.details["minor"] + account.details["major"]
    assert pauses["incremental mark/mark"] and pauses["lazy sweep/sweep"]
    phases = sum(span["sum_ns"] for path, span in spans(process).items() if "/" in path)
    assert 0.9 < phases / process["pauses"]["sum_ns"] <= 1
    assert {"newobj", "method"} <= {cause for _, cause in cycles(process)}


def stripped_command(root, *arguments):
    return lambda folder: ["env", f"LD_PRELOAD={stripped(root() / 'lib/libruby.so')}",
                           *command(root, *arguments)(folder)]


def build(name, words, **options):
    return Build(f"ruby-{name}", "ruby", words, 10, check=check, **options)


BUILDS = [
    build("3.1-debian", command(debian), bench=True),
    build("3.1-musl", command(musl.ruby, compiler="musl-gcc"), wide=True),
    *(build(version, command(partial(conda, version)), wide=True, ci=version == "4.0")
      for version in ("3.2", "3.3", "3.4", "4.0")),
    *(build(f"{version}-stripped", stripped_command(partial(conda, version), "unmeasured"),
            wide=True) for version in ("3.3", "4.0")),
]
