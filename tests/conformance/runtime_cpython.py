"""CPython against gc.callbacks."""
from pathlib import Path

from conformance.harness import (WORKLOADS, Account, Build, answer_as_account, edges, events,
                                 stderr_piped, stripped)
from support import musl
from support.build import c_program
from support.conda import environment
from support.paths import PYTHON
from support.processes import counts


def conda(version):
    package = "python-freethreading" if version.endswith("t") else "python"
    return environment(f"python{version}", f"{package}={version.rstrip('t')}")


def command(interpreter, home=None):
    return lambda folder: ["env", *([f"PYTHONHOME={home()}"] if home else []), interpreter(),
                           WORKLOADS / "cycles.py"]


def embedding(library):
    return c_program(WORKLOADS / "embedded_python.c", library, f"-Wl,-rpath,{library.parent}")


def generations(account):
    return {f"generation {number}": count
            for number, count in enumerate(account.details["generations"]) if count}


def check(process, account):
    assert counts(process) == generations(account)
    assert process["counts"]["collected"] == account.details["collected"] > 0
    assert process["cycles"] == account.pauses
    assert counts(process, "stall") == {"callback": 2 * account.pauses}


def two_stops_each(answer, folder):
    account = answer_as_account(answer, folder)
    return Account(2 * account.pauses, account.pause_ns, account.details, account.median_ns,
                   account.each_ns)


def whole_collections(process, account):
    """A free-threaded build times only the whole collection: its two stops and three stalls."""
    spans = [event for event in events(process, "pause", "stall") if event["name"] != "callback"]
    spans.sort(key=edges)
    return [sum(span["duration_ns"] for span in spans[at:at + 5]) for at in range(0, len(spans), 5)]


def check_free_threaded(process, account):
    for name, collections in generations(account).items():
        assert counts(process)[name] == 2 * collections
        assert counts(process)[f"{name}/time to safepoint"] == 2 * collections
    assert process["counts"]["collected"] == account.details["collected"] > 0
    assert process["cycles"] == sum(account.details["generations"])


def build(name, words, logs=False, **options):
    return Build(f"cpython-{name}", "cpython", words, 24,
                 piped=stderr_piped(words, "log") if logs else None, **{"check": check, **options})


def conda_builds(version):
    def python():
        return conda(version) / "bin/python3"
    return [
        build(version, command(python), logs=True, wide=True, ci=version == "3.14"),
        build(f"{version}-stripped", command(lambda: stripped(python()), lambda: conda(version)),
              wide=True),
    ]


BUILDS = [
    build("3.11-debian", command(lambda: PYTHON), logs=True, bench=True),
    build("3.11-debian-libpython",
          command(lambda: embedding(next(Path("/usr/lib").glob("*/libpython3.11.so.1.0"))))),
    build("3.11-musl", command(lambda: musl.python() / "bin/python3"), logs=True, wide=True),
    build("3.12-libpython", command(lambda: embedding(conda("3.12") / "lib/libpython3.12.so"),
                                    lambda: conda("3.12")), wide=True),
    *(each for version in ("3.8", "3.9", "3.10", "3.12", "3.13", "3.14", "3.15")
      for each in conda_builds(version)),
    build("3.14-free-threaded", command(lambda: conda("3.14t") / "bin/python3"), wide=True,
          account=two_stops_each, comparable=whole_collections, check=check_free_threaded),
]
