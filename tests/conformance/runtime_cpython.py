"""CPython against gc.callbacks."""
from collections import Counter
from pathlib import Path

from conformance.harness import WORKLOADS, Account, Build, answer_as_account, stripped, total
from support.build import c_program
from support.conda import environment
from support.paths import PYTHON
from support.processes import counts, spans


def conda(version):
    package = "python-freethreading" if version.endswith("t") else "python"
    return environment(f"python{version}", f"{package}={version.rstrip('t')}")


def command(interpreter, home=None):
    return lambda folder: ["env", *([f"PYTHONHOME={home()}"] if home else []), interpreter(),
                           WORKLOADS / "cycles.py"]


def embedding(library):
    return c_program(WORKLOADS / "embedded_python.c", library, f"-Wl,-rpath,{library.parent}")


def generations(account):
    return Counter(f"generation {number}" for number in account.details["generations"])


def check(process, account):
    assert counts(process) == generations(account)
    assert process["counts"]["collected"] == account.details["collected"] > 0
    assert process["cycles"] == account.pauses


def two_stops_each(answer, folder):
    account = answer_as_account(answer, folder)
    return Account(2 * account.pauses, account.pause_ns, account.details)


def stops_and_stalls(process):
    """A free-threaded build times only the whole collection, which is both of these."""
    whole = total([process["pauses"], *spans(process, "stall").values()])
    return {"count": process["pauses"]["count"], "sum_ns": whole["sum_ns"]}


def check_free_threaded(process, account):
    for name, collections in generations(account).items():
        assert counts(process)[name] == 2 * collections
        assert counts(process)[f"{name}/time to safepoint"] == 2 * collections
    assert process["counts"]["collected"] == account.details["collected"] > 0
    assert process["cycles"] == len(account.details["generations"])


def build(name, words, **options):
    return Build(f"cpython-{name}", "cpython", words, 16, **{"check": check, **options})


def conda_builds(version):
    def python():
        return conda(version) / "bin/python3"
    return [
        build(version, command(python), wide=True),
        build(f"{version}-stripped", command(lambda: stripped(python()), lambda: conda(version)),
              wide=True),
    ]


BUILDS = [
    build("3.11-debian", command(lambda: PYTHON), bench=True),
    build("3.11-debian-libpython",
          command(lambda: embedding(next(Path("/usr/lib").glob("*/libpython3.11.so.1.0"))))),
    build("3.12-libpython", command(lambda: embedding(conda("3.12") / "lib/libpython3.12.so"),
                                    lambda: conda("3.12")), wide=True),
    *(each for version in ("3.12", "3.13", "3.14", "3.15") for each in conda_builds(version)),
    build("3.14-free-threaded", command(lambda: conda("3.14t") / "bin/python3"), wide=True,
          account=two_stops_each, measured=stops_and_stalls, check=check_free_threaded),
]
