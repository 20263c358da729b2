"""The live heap and its trend, against programs that know what they hold."""
import pytest

from conformance import runtime_hotspot
from support.build import go_program, java_classes
from support.conda import environment
from support.kernel import EMULATED
from support.paths import PROGRAMS
from support.recordings import report

MB = 1 << 20
BASE, LEAK = 16, 3  # MB, and MB a second


def java(*options, version=17):
    return lambda: [runtime_hotspot.home(version) / "bin/java", "-Xmx256m", "-XX:-UsePerfData",
                    *options, "-cp", java_classes("holder/Holder.java"), "Holder"]


def node(version=None):
    def command():
        home = version and environment(f"node{version}", f"nodejs={version}")
        return [home / "bin/node" if home else "node", "--max-semi-space-size=2",
                PROGRAMS / "holder/holder.js"]
    return command


def small_old(collector):
    return f"-XX:+Use{collector}GC", "-Xms32m", "-Xmn8m", "-XX:MaxHeapFreeRatio=50"


# One thread promotes in order, so whole regions die. With more, the floor in G1's own log wanders
# by a quarter for many seconds, and is not steady.
G1 = ("-XX:+UseG1GC", "-Xmn8m", "-XX:-G1UseAdaptiveIHOP", "-XX:InitiatingHeapOccupancyPercent=12",
      "-XX:G1HeapWastePercent=0", "-XX:ParallelGCThreads=1", "-XX:MaxTenuringThreshold=1")
ZGC = ("-XX:+UseZGC", "-XX:ZCollectionInterval=0.7")
# Each group is watched at once, for so many seconds. An emulated JVM leaks late at first, and then
# catches up, so it takes longer to show its pace.
QUICK = 25 if EMULATED else 8, {"zgc": java(*ZGC), "go": lambda: [go_program("holder/holder.go")]}
GENERATIONAL = 25, {"serial": java(*small_old("Serial")), "parallel": java(*small_old("Parallel")),
                    "g1": java(*G1), "node": node(), "node-24": node(24)}
NEWER = 25, {"g1-25": java(*G1, version=25), "zgc-21": java(*ZGC, version=21),
             # Each age of survivors has pages of 2 MB to itself, which count whole.
             "zgc-25": java(*ZGC, "-XX:ZCollectionIntervalMinor=0.3", "-XX:MaxTenuringThreshold=1",
                            version=25),
             "shenandoah": java("-XX:+UseShenandoahGC", "-XX:+UnlockExperimentalVMOptions",
                                "-XX:ShenandoahGuaranteedGCInterval=700")}


def watch(run, targets, seconds):
    """What the live view ends with, by PID. A recording is made beside it."""
    pids = ",".join(str(target.pid) for target in targets)
    recorder = run.trace("record", "-p", pids, "-o", run.folder / "gc.rec")
    tracer = run.trace("-p", pids, "--json", "-d", seconds, "-i", 60)
    for target in targets:
        target.say()
    processes = tracer.finish().totals["processes"]
    recorder.stop()
    return {process["pid"]: process["heap"] for process in processes}


@pytest.mark.parametrize("group", [
    pytest.param(QUICK, id="quick"),
    pytest.param(GENERATIONAL, id="generational", marks=pytest.mark.wide),
    pytest.param(NEWER, id="newer", marks=pytest.mark.wide)])
def test_a_steady_heap_reads_steady_and_a_leak_has_its_slope(run, group):
    seconds, commands = group
    targets = {(name, leak): run.target(*command(), BASE, leak)
               for name, command in commands.items() for leak in (0, LEAK)}
    live = watch(run, targets.values(), seconds)
    replayed = {process["pid"]: process["heap"]
                for process in report(run.folder / "gc.rec")["processes"]}
    for (name, leak), target in targets.items():
        for heap in live[target.pid], replayed[target.pid]:
            assert heap["growth_bytes_per_second"] == pytest.approx(leak * MB, rel=0.2), name
            # The runtime holds a few MB too, and the last whole collection was a while ago.
            assert leak * seconds / 2 <= heap["live"] / MB - BASE <= leak * seconds + 12, name
