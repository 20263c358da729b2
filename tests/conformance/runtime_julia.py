"""Julia against Base.gc_num()."""
from collections import Counter
from functools import partial

from conformance.harness import WORKLOADS, Build, cycles, stderr_piped
from support import conda
from support.processes import counts


def command(threads, folder):
    julia = conda.environment("julia1.12", "julia=1.12") / "bin/julia"
    return ["env", f"JULIA_DEPOT_PATH={folder}:", julia, "--startup-file=no", "-t", f"{threads},0",
            WORKLOADS / "arrays.jl"]


def check(process, account):
    full = account.details["full"]
    names = {"full": full, "incremental": account.pauses - full}
    assert counts(process) == names | {f"{name}/time to safepoint": names[name] for name in names}
    assert process["cycles"] == account.details["counted"] == account.pauses
    causes = Counter()
    for (_, cause), count in cycles(process).items():
        causes[cause] += count
    assert causes == {"allocation": account.pauses - 2, "GC.gc(true)": 1, "GC.gc(false)": 1}


def build(name, threads, **options):
    return Build(f"julia-1.12{name}", "julia", partial(command, threads), 40, check=check,
                 wide=True, piped=stderr_piped(partial(command, threads), "log"),
                 **options)


BUILDS = [build("", 1, bench=True), build("-threads", 2)]
