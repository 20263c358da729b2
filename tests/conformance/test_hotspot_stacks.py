"""HotSpot's triggers, late threads and allocations, against the JVM's own stacks and counts."""
import json
import re
from collections import Counter

import pytest

from conformance.harness import stripped
from conformance.runtime_hotspot import home
from support.build import java_classes
from support.paths import PROGRAMS

SOURCE = (PROGRAMS / "Callers.java").read_text().splitlines()
SYSTEM_GC = ["java.lang.Runtime.gc", "java.lang.System.gc"]
# The JVM's traces leave out this frame of the JDK's.
HIDDEN = "java.lang.Thread.runWith"
COLLECTORS = {8: "Serial Parallel G1 ConcMarkSweep", 11: "Serial Parallel G1 ConcMarkSweep Z",
              **dict.fromkeys((17, 21, 25), "Serial Parallel G1 Z Shenandoah")}


def cases(rows):
    """Each row starts with a version."""
    return [pytest.param(*row, marks=[pytest.mark.wide] * (row[0] != 17)) for row in rows]


def versions(*numbers):
    return pytest.mark.parametrize("version", cases((number,) for number in numbers))


def start(run, version, *options, collector="Serial", prefix=()):
    return run.target(*prefix, home(version) / "bin/java", "-Xmx32m", "-Xms32m", "-Xbatch",
                      "-XX:+UnlockExperimentalVMOptions", "-XX:-PrintWarnings",
                      f"-XX:+Use{collector}GC", "-XX:CompileCommand=quiet",
                      "-XX:CompileCommand=exclude,Callers.interpreted", *options,
                      "-cp", java_classes("Callers.java", 8), "Callers")


def trace(run, target, command, *options):
    """gcbpf's totals, and the JVM's answer."""
    tracer = run.trace("-p", target.pid, "--json", *options)
    own = json.loads(target.ask(command))
    return tracer.stop().process, own


def functions(origin):
    return [call["function"] for call in origin["stack"]]


def as_own(origin):
    calls = [call for call in origin["stack"] if call["function"] not in (HIDDEN, *SYSTEM_GC)]
    return "".join(f"{call['function']} {call['file']} {call.get('line', 0)};" for call in calls)


def line_of(text):
    return next(number for number, line in enumerate(SOURCE, 1) if text in line)


def assert_explicit_agree(process, own, thread):
    """Every frame of every stack, and how often each came."""
    ours = Counter()
    for trigger in process["triggers"]:
        assert trigger["explicit"] == (trigger["cause"] == "System.gc()")
        if trigger["explicit"]:
            assert (functions(trigger)[:2], trigger["sum_ns"] > 0) == (SYSTEM_GC, True)
            assert trigger["thread"] == thread
            ours[as_own(trigger)] += trigger["count"]
    assert ours == own != {}


@pytest.mark.parametrize("version, count", cases([
    *((version, 1000) for version in (8, 11, 17, 21, 25)),
    *((version, 200) for version in (20, 22, 23, 24))]))
def test_triggers_through_warm_code(run, version, count):
    target = start(run, version)
    target.ask("explicit 50")
    assert_explicit_agree(*trace(run, target, f"explicit {count}"), "explicit")


@pytest.mark.parametrize("version, collector", cases(
    (version, collector) for version, names in COLLECTORS.items() for collector in names.split()
    if collector != "Serial"))
@pytest.mark.wide
def test_the_requester_under_each_collector(run, version, collector):
    target = start(run, version, "-Xmx128m", collector=collector)
    assert_explicit_agree(*trace(run, target, "explicit 10"), "explicit")


@pytest.mark.wide
@pytest.mark.parametrize("version, collector, option", [
    (17, "Serial", "-Xint"), (17, "Serial", "-XX:TieredStopAtLevel=1"),
    (17, "Serial", "-XX:-TieredCompilation"), (17, "G1", "-XX:+ExplicitGCInvokesConcurrent"),
    (21, "Z", "-XX:+ZGenerational"), (25, "G1", "-XX:+UseCompactObjectHeaders"),
    (25, "Shenandoah", "-XX:ShenandoahGCMode=generational")])
def test_other_modes(run, version, collector, option):
    target = start(run, version, option, collector=collector)
    assert_explicit_agree(*trace(run, target, "explicit 100"), "explicit")


@pytest.mark.wide
@pytest.mark.parametrize("collector", ["Serial", "Parallel", "G1"])
def test_a_stripped_jvm_has_its_triggers(run, collector):
    library = stripped(home(17) / "lib/server/libjvm.so")
    target = start(run, 17, f"-XXaltjvm={library.parent}", "-Dsun.java.launcher.is_altjvm=true",
                   collector=collector, prefix=["env", f"JAVA_HOME={home(17)}"])
    tracer = run.trace("-p", target.pid, "--json")
    own = json.loads(target.ask("explicit 20"))
    target.ask("allocate 100")
    explicit, automatic = Counter(), set()
    for trigger in tracer.stop().process["triggers"]:
        if trigger["explicit"]:
            explicit[as_own(trigger)] += trigger["count"]
        else:
            automatic.update(functions(trigger))
    assert explicit == own and "Callers.allocate" in automatic and SYSTEM_GC[1] not in automatic


@pytest.mark.wide
@versions(8, 17, 25)
def test_frames_that_wait_to_be_deoptimised(run, version):
    assert_explicit_agree(*trace(run, start(run, version), "deoptimise 30000"), "deoptimise")


@pytest.mark.parametrize("version, collector", cases(
    (version, collector) for version in (8, 11, 17, 21, 25) for collector in ("Parallel", "G1")))
@pytest.mark.wide
def test_automatic_triggers_are_the_allocations(run, version, collector):
    process, own = trace(run, start(run, version, collector=collector), "automatic 1000")
    at_array = [trigger for trigger in process["triggers"]
                if functions(trigger)[:1] == ["Callers.leaf"]
                and trigger["stack"][0]["line"] == line_of("new byte[garbage]")]
    assert at_array and all(as_own(trigger) in own for trigger in at_array)
    for trigger in process["triggers"]:
        assert not trigger["explicit"] and "Callers.wander" in functions(trigger)


@versions(11, 17, 21, 25)
def test_a_humongous_allocation_has_its_size_and_class(run, version):
    process, own = trace(run, start(run, version, collector="G1"), "humongous 30")
    triggers = [each for each in process["triggers"] if each["cause"] == "G1 Humongous Allocation"]
    assert triggers
    for trigger in triggers:
        assert (trigger["class"], trigger["bytes"] / trigger["count"]) == ("byte[]", 3_000_016)
        assert as_own(trigger) in own


@pytest.mark.parametrize("version, collector", cases([(17, "Z"), (25, "Z"), (25, "Shenandoah")]))
def test_a_cycle_that_nobody_asked_for_has_no_trigger(run, version, collector):
    timer = {"Z": "-XX:ZCollectionInterval=0.02",
             "Shenandoah": "-XX:ShenandoahGuaranteedGCInterval=20"}[collector]
    target = start(run, version, timer, collector=collector)
    tracer = run.trace("-p", target.pid, "--json")
    own = json.loads(target.ask("explicit 3"))
    target.ask("sleep 500")
    process = tracer.stop().process
    assert process["cycles"] > 3 == sum(trigger["count"] for trigger in process["triggers"])
    assert_explicit_agree(process, own, "explicit")


@pytest.mark.wide
@pytest.mark.parametrize("version", [17, 25])
@pytest.mark.parametrize("collector, options, cause", [
    ("Z", ["-XX:ZAllocationSpikeTolerance=0.001", "-XX:-ZProactive"], "Allocation Stall"),
    ("Shenandoah", ["-XX:+UnlockDiagnosticVMOptions", "-XX:ShenandoahGCMode=passive"],
     "Allocation Failure")])
def test_a_thread_that_finds_no_room_asks_for_a_cycle(run, version, collector, options, cause):
    process, _ = trace(run, start(run, version, *options, collector=collector), "allocate 1000")
    assert process["triggers"]
    for trigger in process["triggers"]:
        assert cause in trigger["cause"] and "Callers.allocate" in functions(trigger)


@pytest.mark.parametrize("version, collector", cases([(8, "Parallel"), (17, "G1"), (25, "Z")]))
@pytest.mark.wide
def test_metaspace_and_direct_buffers(run, version, collector):
    target = start(run, version, "-XX:MetaspaceSize=6m", "-XX:MaxDirectMemorySize=8m",
                   collector=collector)
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("metaspace 700")
    target.ask("direct 20")
    by_cause = {trigger["cause"]: trigger for trigger in tracer.stop().process["triggers"]}
    assert "Callers.metaspace" in functions(by_cause["Metadata GC Threshold"])
    assert functions(by_cause["System.gc()"])[2:6] == [
        "java.nio.Bits.reserveMemory", "java.nio.DirectByteBuffer.<init>",
        "java.nio.ByteBuffer.allocateDirect", "Callers.direct"]


@versions(8, 17, 25)
def test_unloaded_code_and_a_jvm_that_halts_keep_their_names(run, version):
    target = start(run, version)
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("plugins 30")
    target.say("halt 0")
    callers = Counter()
    for trigger in tracer.finish().process["triggers"]:
        callers[functions(trigger)[2]] += trigger["count"]
    assert callers == {"Callers$Plugin.run": 10, "Callers$Plugon.run": 20, "Callers.obey": 1}


@versions(8, 11, 17, 21, 25)
def test_the_late_thread_in_its_own_pid_namespace(run, version):
    """It stops only as its method returns, when that has no frame any more."""
    target = start(run, version, "-XX:-UsePerfData",
                   prefix=["unshare", "-pf", "--kill-child", "--mount-proc"])
    process, _ = trace(run, target, "late 5")
    late = next(each for each in process["late"] if each["thread"] == "cruncher")
    assert re.fullmatch(r"Callers\.crunch Callers\.lambda\$late\S+", " ".join(functions(late)[:2]))
    assert late["sum_ns"] <= sum(span["sum_ns"] for span in process["spans"]
                                 if span["path"][-1] == "time to safepoint")


@versions(8, 11, 17, 21, 25)
def test_bytes_by_stack_and_class(run, version):
    """Against the thread's own count. Small TLABs give it enough samples. JDK 8's first
    compiler would refill them without telling the JVM."""
    target = start(run, version, "-XX:-ResizeTLAB", "-XX:TLABSize=128k",
                   *["-XX:-FastTLABRefill"] * (version == 8))
    process, own = trace(run, target, "allocate 4000", "--events", "allocs")
    ours = Counter()
    for stack in process["allocation_stacks"]:
        ours[(*functions(stack)[:1], stack["class"])] += stack["bytes"] >> 10
    assert ours["Callers.longs", "long[]"] == pytest.approx(own["long[]"], rel=0.3)
    assert ours["Callers.strings", "java.lang.String[]"] == pytest.approx(own["String[]"], rel=0.3)
