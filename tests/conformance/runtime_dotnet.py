""".NET against its own events."""
import json
import statistics
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from conformance.harness import WORKLOADS, Build, cycles, events
from support import conda
from support.build import built, c_program
from support.processes import counts, spans

REASONS = {0: "small allocation", 1: "induced", 4: "large allocation", 5: "out of small space",
           7: "induced, not forced"}
BACKGROUND = 1
VERSIONS = (6, 7, 8, 9, 10)


def home(version):
    packages = [*["dotnet-sdk=8"] * (version == 8), f"dotnet-runtime={version}"]
    return conda.environment(f"dotnet{version}", *packages) / "lib/dotnet"


def framework(version):
    return next(home(version).glob("shared/Microsoft.NETCore.App/*"))


def command(version, folder, name="Trees"):
    source, sdk = WORKLOADS / f"{name}.cs", home(8)
    references = sorted(framework(version).glob("System*.dll"))
    program = built(f"{source.stem}.dll", [source], lambda output: [
        "env", *(f"{key}={value}" for key, value in ENVIRONMENT.items()), sdk / "dotnet",
        next(sdk.glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo", "-optimize", f"-out:{output}",
        *(f"-r:{path}" for path in references), source])
    config = folder / f"{source.stem}.runtimeconfig.json"
    config.write_text(json.dumps({"runtimeOptions": {
        "framework": {"name": "Microsoft.NETCore.App", "version": framework(version).name}}}))
    return [home(version) / "dotnet", "exec", "--runtimeconfig", config, program]


def with_a_logging_profiler(version, folder):
    """.NET has no GC log, but its profilers are called while the threads are stopped."""
    profiler = c_program(WORKLOADS / "resume_logger.c", "-shared", "-fPIC", name="logger.so")
    return ["env", "CORECLR_ENABLE_PROFILING=1", f"CORECLR_PROFILER_PATH={profiler}",
            "CORECLR_PROFILER={00000000-0000-0000-0000-000000000001}",
            f"RESUME_LOG={folder}/gc.pipe", *command(version, folder)]


def check_triggers(process, account):
    def name(tid):
        return Path(f"/proc/{process['pid']}/task/{tid}/comm").read_text().strip()

    ours = Counter()
    for trigger in process["triggers"]:
        ours[trigger["thread"], trigger["cause"], trigger["explicit"]] += trigger["count"]
    assert ours == Counter((name(tid), REASONS[reason], REASONS[reason].startswith("induced"))
                           for tid, reason in account.details["triggers"])
    unasked_ns = spans(process).get("preparation", {}).get("sum_ns", 0)
    assert sum(trigger["paused_ns"] for trigger in process["triggers"]) == pytest.approx(
        process["pauses"]["sum_ns"], abs=unasked_ns)


def check(concurrent, process, account):
    own = Counter(("background" if kind == BACKGROUND else f"generation {depth}", REASONS[reason])
                  for depth, reason, kind in account.details["starts"])
    assert cycles(process) == own
    assert process["cycles"] == own.total()
    if "events" not in process:
        check_triggers(process, account)
    background = sum(count for (name, _), count in own.items() if name == "background")
    # A background collection may fall back to a blocking one after its event.
    finished = counts(process).get("background final mark", 0)
    assert (finished > 0) == concurrent and finished <= background
    assert Counter(counts(process, "concurrent")) == Counter(
        {"background mark": finished, "background sweep": finished})
    if "events" in process:
        # The runtime's events lie around the wait for the thread store's lock as well.
        assert statistics.median(
            own_ns - pause["time_to_safepoint_ns"] for pause, own_ns in
            zip(events(process, "pause"), account.details["stopping_ns"], strict=True)) >= 0
    assert account.pauses == sum(count for path, count in counts(process).items()
                                 if path.endswith("/time to safepoint"))


ENVIRONMENT = {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"}
MODES = {
    "workstation": {"DOTNET_gcConcurrent": "0"},
    "background": {},
    "server": {"DOTNET_gcServer": "1", "DOTNET_gcConcurrent": "0",
               "DOTNET_GCDynamicAdaptationMode": "0"},
    "server-background": {"DOTNET_gcServer": "1"},
}

BUILDS = [
    Build(f"dotnet-{version}-{mode}", "dotnet", partial(command, version), 16,
          check=partial(check, mode.endswith("background")), environment=ENVIRONMENT | settings,
          piped=partial(with_a_logging_profiler, version) if "background" in mode else None,
          wide=True, ci=(version, mode) == (8, "background"),
          bench=(version, mode) == (10, "background"))
    for version in VERSIONS for mode, settings in MODES.items()]
