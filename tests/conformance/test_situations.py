"""What real programs do and the conformance workloads do not, against each runtime's account."""
import os
import re
import shutil
from collections import Counter

import pytest

from conformance import (harness, runtime_cpython, runtime_dotnet, runtime_go, runtime_hotspot,
                         runtime_hotspot_old, runtime_node, runtime_ocaml)
from conformance.harness import WORKLOADS, Build, cycles, measure
from support.build import c_program
from support.paths import PYTHON
from support.processes import counts

CALLS_LIBRARIES = """
import ctypes, sys, threading
libraries = [ctypes.CDLL(path) for path in sys.argv[1:]]
print("ready", flush=True)
for line in sys.stdin:
    threads = [threading.Thread(target=library.Collect, args=[ctypes.c_long(int(line))])
               for library in libraries]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    print("done", flush=True)
"""
STOPS_IN_A_FINALIZER = """
import gc, sys
class Ring:
    def __del__(self):
        sys._current_frames()
def collections():
    return sum(generation["collections"] for generation in gc.get_stats())
gc.disable()
print("ready", flush=True)
for line in sys.stdin:
    before = collections()
    for _ in range(int(line)):
        ring = Ring()
        ring.next = ring
        del ring
        gc.collect()
    print(collections() - before, flush=True)
"""


def wide(*values):
    return pytest.param(*values, marks=pytest.mark.wide)


@pytest.mark.parametrize("collector", ["serial", "parallel"])
@pytest.mark.parametrize("version", [17, wide(21)])
def test_a_collection_that_the_gc_locker_put_off_is_young(run, version, collector):
    options = runtime_hotspot.COLLECTORS[collector]
    process, account = measure(run, Build(
        "java", "hotspot",
        lambda folder: runtime_hotspot.java(version, folder, *options, main="Critical"), 10,
        runtime_hotspot.account))
    put_off = len(re.findall(r"Pause Young \(GCLocker Initiated GC\) \d", account.details))
    assert cycles(process).get(("young", "GCLocker Initiated GC")) == put_off > 0
    assert counts(process)["full"] == len(re.findall(r"Pause Full.*ms$", account.details, re.M))


def jdk_8(main, is_stripped, folder, *options):
    if is_stripped:
        library = harness.stripped(runtime_hotspot.home(8) / "jre/lib/amd64/server/libjvm.so")
        options += f"-XXaltjvm={library.parent}", "-Dsun.java.launcher=gamma"
    return ["env", f"JAVA_HOME={runtime_hotspot.home(8)}",
            *runtime_hotspot_old.java(8, folder, *options, main=main)]


@pytest.mark.wide
@pytest.mark.parametrize("is_stripped", [pytest.param(False, marks=pytest.mark.ci), True])
def test_a_collection_that_shares_jdk_8s_safepoint_names_it(run, is_stripped):
    def account(answer, folder):
        return [1e9 * float(seconds) for seconds in re.findall(
            r"\[(?:Full )?GC .*, ([\d.]+) secs", (folder / "gc.log").read_text())]
    build = Build("java", "hotspot", lambda folder: jdk_8(
        "Coalesced", is_stripped, folder, "-XX:+UseSerialGC", "-Xmn4m"), 8, account)
    process, own_ns, _ = harness.record(run, build, build.start(run))
    pauses = harness.events(process, "pause")
    kinds = re.findall(r"\[(Full )?GC ", (run.folder / "gc.log").read_text())[:len(own_ns)]
    assert [pause["name"] for pause in pauses] == [
        "GenCollectForAllocation" if is_stripped else "full" if kind else "young"
        for kind in kinds] != []
    assert process["other_stops_by_name"]["ThreadDump"]["count"]
    for pause, collection_ns in zip(pauses, own_ns):
        assert pause["duration_ns"] - pause["time_to_safepoint_ns"] >= collection_ns


@pytest.mark.wide
def test_every_stop_of_g1_in_a_stripped_jdk_8_is_a_pause(run):
    log = run.folder / "gc.log"
    target = run.target(*jdk_8("Churn", True, run.folder, "-XX:+UseG1GC",
                               "-XX:InitiatingHeapOccupancyPercent=10"))
    tracer = run.trace("-p", target.pid, "--json")
    target.ask(20)
    target.finish()
    process = tracer.finish().process
    own = re.findall(r"\[GC (remark|cleanup)", log.read_text())
    assert "cleanup" in own and counts(process)["CGC_Operation"] >= len(own)
    assert "CGC_Operation" not in process["other_stops_by_name"]
    assert cycles(process) == Counter(
        ("full" if "Full" in kind else "young", cause)
        for kind, cause, _, _ in runtime_hotspot_old.COLLECTION[8].findall(log.read_text()))


def assert_sees_every_go_cycle(run, *command):
    with (run.folder / "gc.log").open("w") as log:
        target = run.target(*command, stderr=log,
                            env={**os.environ, "GODEBUG": "gctrace=1", "GOGC": "off"})
    tracer = run.trace("-p", target.pid, "--json")
    target.ask(20)
    (process,) = [each for each in tracer.stop().totals["processes"] if each["runtime"] == "go"]
    target.finish()
    own = (run.folder / "gc.log").read_text().count(" ms clock, ")
    assert own > 20 and process["unmatched"] == 0
    assert process["cycles"] == counts(process)["sweep termination"] == own
    assert counts(process, "concurrent")["mark"] == own
    assert process["settings"]["GOGC"] == -1


@pytest.mark.parametrize("version", ["1.19", wide("1.26")])
def test_go_cycles_that_start_in_a_plugin(run, version):
    assert_sees_every_go_cycle(
        run, runtime_go.compiled(version, [WORKLOADS / "plugin_host.go"], has_c=True),
        runtime_go.compiled(version, [WORKLOADS / "guest.go"], "-buildmode=plugin", has_c=True))


def test_two_go_runtimes_mark_at_once(run):
    library = runtime_go.compiled("1.19", [WORKLOADS / "guest.go"], "-buildmode=c-shared",
                                  has_c=True)
    assert_sees_every_go_cycle(run, PYTHON, "-c", CALLS_LIBRARIES, library,
                               shutil.copy(library, run.folder / "second.so"))


@pytest.mark.parametrize("version", [None, *map(wide, (20, 22, 24, 26))])
def test_marking_within_a_node_pause_is_not_concurrent(run, version):
    """Without incremental marking, V8's helpers mark only while the program is stopped."""
    process, _ = measure(run, Build(
        "node", "node", runtime_node.command(version, options=["--no-incremental-marking"]), 5,
        runtime_node.account))
    assert counts(process)["mark-compact/mark"] > 0
    assert counts(process, "concurrent") == {}


def node_with_callbacks(version, **environment):
    addon = c_program(WORKLOADS / "slow_callbacks.c", "-shared", "-fPIC", name="slow.node")
    return Build("node", "node", runtime_node.command(version, options=["-r", addon]), 0,
                 runtime_node.account, environment=environment)


def test_a_collection_from_a_node_callback_has_its_own_pause_and_cause(run):
    process, account = measure(run, node_with_callbacks(None, COLLECT_AGAIN="1"))
    assert (process["pauses"]["count"], process["unmatched"]) == (account.pauses, 0)
    assert cycles(process) == {("mark-compact", "testing"): 1,
                               ("mark-compact", "low memory notification"): account.pauses - 1}
    assert counts(process)["mark-compact/mark"] == account.pauses


@pytest.mark.parametrize("version", [None, *map(wide, (18, 26))])
def test_nodes_gc_callbacks_are_within_the_pause(run, version):
    build = node_with_callbacks(version)
    process, account, preemption = harness.record(run, build, build.start_watched(run))
    assert process["pauses"]["count"] == account.pauses > 0
    assert process["pauses"]["min_ns"] >= 60e6
    harness.assert_felt(run, build, process, preemption)


@pytest.mark.wide
@pytest.mark.parametrize("version", [pytest.param(8, marks=pytest.mark.ci), 10])
def test_a_dotnet_stop_begins_after_the_one_that_it_waits_for(run, version):
    """The sampling profiler stops the threads every millisecond, between many collections."""
    sampled = {"DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": f"{run.folder}/trace",
               "DOTNET_EventPipeConfig": "Microsoft-DotNETCore-SampleProfiler:0:5",
               "DOTNET_GCgen0size": "80000"}
    build = Build("dotnet", "dotnet", lambda folder: runtime_dotnet.command(version, folder), 4,
                  environment=runtime_dotnet.ENVIRONMENT | sampled)
    process, account, _ = harness.record(run, build, build.start_watched(run))
    assert process["pauses"]["count"] == account.pauses and process["other_stops"]["count"]
    stops = [harness.edges(stop) for stop in harness.events(process, "pause", "other_stop")]
    assert max(harness.overlap(*pair) for pair in zip(stops, stops[1:])) == 0


@pytest.mark.wide
def test_a_finalizers_stop_is_no_pause_of_free_threaded_cpython(run):
    target = run.target(runtime_cpython.conda("3.14t") / "bin/python3", "-c", STOPS_IN_A_FINALIZER)
    target.ask(1)
    tracer = run.trace("-p", target.pid, "--json")
    collections = int(target.ask(10))
    process = tracer.stop().process
    assert (process["cycles"], process["unmatched"]) == (collections, 0)
    assert (process["pauses"]["count"], process["other_stops"]["count"]) == (2 * collections, 10)


@pytest.mark.wide
def test_an_ocaml_stop_that_collects_nothing_is_no_pause(run):
    target = run.target(runtime_ocaml.program_5("ocaml5_stat.ml"), cwd=run.folder)
    tracer = run.trace("-p", target.pid, "--json")
    assert target.ask(0) == "0 0"
    target.finish()
    process = tracer.finish().process
    assert (process["pauses"]["count"], process["unmatched"]) == (0, 0)
    assert process["other_stops"]["count"] == 2, "the events' start, and their end at exit"


@pytest.mark.wide
def test_a_collection_in_a_stop_that_began_untraced_is_no_concurrent_cycle(run):
    target = run.target(*runtime_hotspot.java(
        17, run.folder, "-XX:+UseSerialGC", "-Xcomp", "-XX:-TieredCompilation",
        "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Laggard::spin",
        "-XX:-UseCountedLoopSafepoints", main="Laggard"))
    assert target.ask() == "asking"
    tracer = run.trace("-p", target.pid, "--json")
    assert not target.has_said(), "the stop was over before gcbpf had started"
    assert target.hear() == "done"
    assert tracer.stop().process["cycles"] == 0
