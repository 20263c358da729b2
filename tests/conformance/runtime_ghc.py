"""GHC against the figures that it gives to gcDoneHook."""
from functools import partial

from conformance.harness import WORKLOADS, Build, stderr_piped
from support.build import built
from support.processes import counts

SOURCES = [WORKLOADS / "Maps.hs", WORKLOADS / "ghc_main.c", WORKLOADS / "timing.h"]
# ghc writes the object of a C file beside it, so it is given copies.
COMPILE = ('cd "$(dirname "$0")" && cp "$1" "$2" "$3" . && shift 3 && '
           'ghc "$@" Maps.hs ghc_main.c -o "$0"')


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


def build(name, flags=(), options=(), logs=False, **more):
    words = partial(command, flags, options)
    return Build(f"ghc-9.0{name}", "ghc", words, 30, check=partial(check, "-threaded" in flags),
                 piped=stderr_piped(words, "-S") if logs else None, **more)


BUILDS = [
    build("", logs=True, bench=True),
    build("-stripped", ["-optl-s"]),
    build("-dynamic", ["-dynamic"]),
    build("-threaded", ["-threaded"], ["-N2", "-I0", "-A8m"], logs=True),
]
