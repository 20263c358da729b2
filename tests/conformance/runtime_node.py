"""Node.js against its performance entries for lengths, and --trace-gc for the rest."""
import dataclasses
import json
import re
from collections import Counter

import pytest

from conformance.harness import WORKLOADS, Account, Build, cycles, events, new_text, stripped
from support import npm
from support.conda import environment
from support.paths import BUILT
from support.processes import counts, spans

PAUSE = re.compile(r"ms: (Incremental )?(?P<kind>Scavenge|Mark-\w+).*? "
                   r"(?P<before>[\d.]+) \([\d.]+\) -> "
                   r"(?P<after>[\d.]+) \([\d.]+\) MB,.*? (?P<ms>[\d.]+) / [\d.]+ ms +"
                   r"(\(\+ [\d.]+ ms in (?P<steps>\d+) steps)?"
                   r".*current mu = [\d.]+\) (?P<cause>[^;\n]*)")


def node(version):
    """The words that start it. A version such as "24-stripped" has no symbols of its own."""
    if not version:
        return ["/usr/bin/node"]
    number, _, is_stripped = str(version).partition("-")
    root = environment(f"node{number}", f"nodejs={number}")
    if is_stripped:
        (library,) = root.glob("lib/libnode.so.*")
        return ["env", f"LD_PRELOAD={stripped(library)}", root / "bin/node"]
    return [root / "bin/node"]


DENO_VERSIONS = ["2.1", "2.2", "2.3", "2.5", "2.8", "2.8.0-official", "2.9.6-official"]


def deno(version, *v8_flags):
    """The words that run a script. Its makers' builds are stripped, and conda-forge's from 2.5."""
    number, _, is_official = version.partition("-")
    package = "@deno/linux-x64-glibc"
    program = (npm.installed(f"{package}@{number}") / package / "deno" if is_official
               else environment(f"deno{number}", f"deno={number}") / "bin/deno")
    return ["env", "DENO_NO_UPDATE_CHECK=1", f"DENO_DIR={BUILT / 'deno'}", program, "run", "-A",
            f"--v8-flags={','.join(v8_flags)}"]


def command(version, *arguments, options=(), log="gc.log"):
    return lambda folder: ["sh", "-c", 'exec "$@" 3>&1 >"$0"', folder / log, *node(version),
                           "--trace-gc", "--expose-gc", *options, WORKLOADS / "churn.js",
                           *arguments]


def account(answer, folder):
    """The entries are the main thread's alone."""
    pauses = list(PAUSE.finditer(new_text(folder / "gc.log")))
    return dataclasses.replace(Account.of_each(json.loads(answer), pauses), pauses=len(pauses))


def check_kinds(process, account, phases=("mark", "clear", "evacuate")):
    own = Counter(("scavenge" if pause["kind"] == "Scavenge" else "mark-compact",
                   pause["cause"].strip()) for pause in account.details)
    assert cycles(process) == own
    pauses = counts(process)
    for phase in phases:
        assert pauses[f"mark-compact/{phase}"] == pauses["mark-compact"]
    for side in ("before", "after"):
        assert process["heap"][side] / 2**20 == pytest.approx(float(account.details[-1][side]),
                                                              abs=0.051)
    full = [pause for pause in account.details if pause["kind"] != "Scavenge"]
    assert process["counts"]["bytes freed by mark-compacts"] / 2**20 == pytest.approx(
        sum(max(float(pause["before"]) - float(pause["after"]), 0) for pause in full),
        abs=0.1 * len(full))


def check(process, account):
    check_kinds(process, account)
    # The log leaves out steps that marked nothing, and in version 22 all of them.
    steps = sum(int(pause["steps"] or 0) for pause in account.details)
    assert counts(process, "stall")["incremental mark"] >= max(steps, 1)
    assert spans(process, "concurrent")["mark"]["sum_ns"] > 0


def on_the_main_thread(pause):
    return pause["tid"] == pause["pid"]


def main_threads_pauses(process, account):
    return [pause["duration_ns"] for pause in events(process, "pause") if on_the_main_thread(pause)]


def build(name, version, *arguments, **options):
    return Build(name, "node", command(version, *arguments), 20, account, check,
                 comparable=main_threads_pauses if arguments else None,
                 stops_watcher=on_the_main_thread, **options)


BUILDS = [
    build("node-system", None, piped=command(None, log="gc.pipe"), bench=True),
    build("node-system-worker", None, "worker"),
    *(build(f"node-{version}-worker", version, "worker", piped=command(version, log="gc.pipe"),
            wide=True, ci=version == 24)
      for version in (18, 20, 22, 24, "24-stripped", 25, "25-stripped", 26, "26-stripped")),
]
