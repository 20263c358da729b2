"""GHC against the figures that it gives to gcDoneHook."""
from functools import partial

from conformance.harness import WORKLOADS, Build
from support.build import built
from support.processes import counts

SOURCES = [WORKLOADS / "Maps.hs", WORKLOADS / "ghc_main.c"]
# ghc writes the object of a C file beside it, so it is given copies.
COMPILE = 'cd "$(dirname "$0")" && cp "$1" "$2" . && shift 2 && ghc "$@" Maps.hs ghc_main.c -o "$0"'


def command(flags, options, folder):
    program = built("maps", SOURCES, lambda output: [
        "sh", "-c", COMPILE, output, *SOURCES, "-v0", "-O", "-no-hs-main", *flags])
    return [program, "+RTS", "-T", *options]


def check(is_threaded, process, account):
    own = {f"generation {i}": count for i, count in enumerate(account.details["generations"])}
    if is_threaded:
        own |= {f"{name}/time to safepoint": count for name, count in own.items()}
    assert counts(process) == own
    assert process["cycles"] == account.pauses
    assert process["counts"]["words copied"] * 8 == account.details["copied_bytes"]


def build(name, flags=(), options=(), **more):
    return Build(f"ghc-9.0{name}", "ghc", partial(command, flags, options), 60,
                 check=partial(check, "-threaded" in flags), **more)


BUILDS = [
    build("", bench=True),
    build("-stripped", ["-optl-s"]),
    build("-dynamic", ["-dynamic"]),
    build("-threaded", ["-threaded"], ["-N2", "-I0", "-A8m"]),
]
