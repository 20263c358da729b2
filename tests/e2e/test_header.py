"""gcbpf.h under each toolchain, and its example collectors against their own books."""
import re
import subprocess

import pytest

from support.build import built, c_program
from support.examples import books, example
from support.kernel import EMULATED
from support.paths import ROOT
from support.processes import counts

STRICT = ["-Wpedantic", "-Wshadow", "-Wconversion", "-Wcast-qual", "-Wundef"]
TOOLCHAINS = {
    "gcc-c99": ("gcc", "-std=c99", "-DGCBPF_SHOW_WARNINGS"),
    "gcc-O0-no-pie": ("gcc", "-O0", "-no-pie"),
    "gcc-no-clock": ("gcc", "-DGCBPF_NO_CLOCK", "-DGCBPF_SHOW_WARNINGS"),
    "gcc-lto": ("gcc", "-flto"),
    "gcc-static-stripped": ("gcc", "-static", "-s", "-ffunction-sections", "-Wl,--gc-sections"),
    "gcc-gold": ("gcc", "-fuse-ld=gold"),
    "clang-lld": ("clang", "-fuse-ld=lld", "-Wno-unused-command-line-argument"),
    "clang-c11": ("clang", "-std=c11", "-DGCBPF_SHOW_WARNINGS"),
    "g++-11": ("g++ -xc++", "-std=c++11", "-fno-inline", "-Wold-style-cast"),
    "clang++-20": ("clang++ -xc++", "-std=c++20", "-fno-inline", "-DGCBPF_SHOW_WARNINGS"),
}


def notes(path):
    return subprocess.run(["readelf", "-n", path], capture_output=True, text=True).stdout


def check_every_macro(process):
    assert counts(process) == {"gc": 1, "gc/time to safepoint": 1, "gc/phase": 1, "pause": 1,
                               "keyed": 1}
    assert counts(process, "concurrent") == {"concurrent": 1, "keyed": 1}
    assert counts(process, "stall") == {"stall": 1, "keyed": 1}
    assert (process["cycles"], process["counts"], process["unmatched"]) == (2, {"count": 1}, 0)
    assert [trigger["name"] for trigger in process["triggers"] if trigger["explicit"]] == ["gc"]
    assert [chunk["bytes"] for chunk in process["chunks"].values()] == [1, 2, 3, 4, 5]
    assert [heap["count"] for heap in process["heaps"].values()] == [1, 1]
    assert [(kind["count"], kind["live_count"]) for kind in process["types"]["type"].values()] == [
        (1, 0)] * 3
    assert process["memory"] == {"memory": {"reserved": 3, "committed": 2, "used": 0}}
    assert (process["allocs"]["bytes"], len(process["values"])) == (8, 9)


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_every_macro(run, toolchain):
    compiler, *flags = TOOLCHAINS[toolchain]
    second = c_program("every_macro.c", "-c", "-Dmain=second", *flags, compiler=compiler)
    program = c_program("every_macro.c", *STRICT, *flags, "-xnone", second, compiler=compiler)
    check_every_macro(run.gcbpf("--json", "--", program).finish().process)


@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++ -xc++", "clang++ -xc++"])
@pytest.mark.parametrize("switch", ["-DGCBPF_DISABLE", "-U__linux__"])
def test_it_compiles_to_nothing(compiler, switch):
    program = c_program("every_macro.c", "-c", switch, *STRICT, compiler=compiler)
    code = subprocess.run(["objdump", "-d", program], capture_output=True, text=True).stdout
    assert "stapsdt" not in notes(program)
    assert len(re.findall(r"^ +[0-9a-f]+:\t", code, re.M)) <= 3  # return 0


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_macros_call_nothing(compiler):
    program = c_program("every_macro.c", "-c", "-fPIC", compiler=compiler)
    needed = subprocess.run(["nm", "-uj", program], capture_output=True, text=True).stdout.split()
    assert set(needed) <= {"_GLOBAL_OFFSET_TABLE_"}


@pytest.mark.timed
def test_mark_sweep_agrees_with_its_books(run):
    tracer = run.gcbpf("--json", "--", example("marksweep"), "-n", 6_000_000).finish()
    own, process = books(tracer.out), tracer.process
    assert process["cycles"] == process["pauses"]["count"] == own["cycles"] > 10
    assert process["pauses"]["sum_ns"] == pytest.approx(own["pause_ns"], rel=0.05)
    assert counts(process)["mark-sweep/mark/roots"] == own["cycles"]
    assert process["counts"] == {name: own[name.replace(" ", "_")] for name in (
        "roots", "slowly marked", "survived", "collected")}
    allocs = process["allocs"]
    assert (allocs["count"], allocs["bytes"]) == (own["allocs"], own["alloc_bytes"])
    assert sum(size * count for size, count in allocs["sizes"]) == own["alloc_bytes"]
    for name, chunks in process["chunks"].items():
        assert chunks["count"] == own[f"chunks_{name}"] == chunks["bytes"] / 16384 > 0
    types = process["types"]
    for kind, own_name in ((types["pair"]["objects"], "PAIR"), (types["text"]["objects"], "TEXT"),
                           (types["pair"]["arrays"], "VECTOR"), (types["pair"]["weak"], "WEAK")):
        assert kind["count"] == own[f"made[{own_name}]"]
        assert kind["live_count"] == kind["count"] - own[f"freed[{own_name}]"]
    live_bytes = sum(kind["live_bytes"] for kinds in types.values() for kind in kinds.values())
    assert live_bytes == process["memory_total"]["used"] == own["used_bytes"]
    assert (process["heap"]["after"], process["live"]) == (own["used_bytes"], "absolute")


@pytest.mark.timed
def test_concurrent_agrees_with_its_books(run):
    # Its own clock includes both traps, so the slow thread makes the pauses long beside those.
    tracer = run.gcbpf("--json", "--", example("concurrent"), "-t", 4, "-n", 500_000,
                       "-s", 300 if EMULATED else 30).finish()
    own, process = books(tracer.out), tracer.process
    assert (process["cycles"], process["pauses"]["count"]) == (own["cycles"], own["pauses"])
    assert process["pauses"]["sum_ns"] == pytest.approx(own["pause_ns"], rel=0.05)
    assert counts(process, "concurrent") == dict.fromkeys(
        ("mark", "sweep", "wake the collector"), own["cycles"])
    assert sum(counts(process, "stall").values()) == own["stalls"]
    assert (process["allocs"]["count"], process["unmatched"]) == (own["allocs"], 0)
    assert process["types"]["node"]["objects"]["live_count"] == own["allocs"] - own["collected"]


def test_log_has_a_block_for_each_cycle(run):
    command = ("--", example("marksweep"), "-n", 1_000_000)
    tracer = run.gcbpf("log", "--cycles", "--json", *command).finish()
    own, cycles = books(tracer.out), tracer.lines
    assert [cycle["cycle"] for cycle in cycles] == list(range(1, own["cycles"] + 1))
    collected = [cycle["counts"]["collected"] for cycle in cycles]
    assert sum(count["count"] for count in collected) == collected[-1]["total"] == own["collected"]
    assert (cycles[-1]["cause"], cycles[-1]["heap_after"]) == ("exit", own["used_bytes"])
    text = run.gcbpf("log", "--cycles", *command).finish().out
    assert len(re.findall(r"cycle \d+: mark-sweep \(.*B -> .*B\n", text)) == own["cycles"]
    assert re.search(rf"\n +collected +[\d,]+ +{own['collected']:,}\n", text)
    assert re.search(r"\n +sweep +[\d.]+ .s +[\d.]+ .s\n", text)


def test_the_view_shows_it_all_in_80_columns(run):
    text = run.gcbpf("-v", "--", example("marksweep"), "-n", 2_000_000).finish().out
    for expected in ("    roots", "chunks reused", "live is absolute", "pair[]", "pair (weak)",
                     "from 32 B", "committed", "budget in chunks = ", "mark-sweep (heap full)"):
        assert expected in text
    assert max(map(len, text.splitlines())) <= 80


def test_rust_emits_the_same_probes(run):
    source = ROOT / "probes/examples/probes.rs"
    program = built("probes", [source], lambda output: [
        "/usr/bin/rustc", "-O", "-Dwarnings", source, "-o", output])
    tracer = run.gcbpf("--json", "--", program).finish()
    assert counts(tracer.process) == {"retain": 10, "retain/sweep": 10}
    assert tracer.process["counts"] == books(tracer.out)


def test_bpftrace_sees_each_object(run):
    program = c_program("counted.c")
    target = run.target(program)
    script = (f'usdt:{program}:gcbpf:object_new {{ @[str(arg0)] = sum(arg1); }} '
              'interval:ms:50 { printf("running\\n"); }')
    peer = run.target("bpftrace", "-q", "-B", "line", "-p", target.pid, "-e", script,
                      ready="running")
    target.ask("count 100")
    peer.terminate()
    assert "@[shared]: 2400" in peer.finish()
