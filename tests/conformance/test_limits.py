"""Builds that hide something: gcbpf shows what it can, and says what it cannot."""
import dataclasses
import json
import os
import re
import subprocess

import pytest

from conformance import runtime_cpython, runtime_go, runtime_hotspot, runtime_ocaml, runtime_ruby
from conformance.harness import Build, builds, cycles, measure, stripped
from support.conda import environment
from support.paths import JDK
from support.processes import PATIENCE, counts

LIBJVM = JDK / "lib/server/libjvm.so"
WITHOUT_CALLBACKS = """
import gc, json, sys
gc.disable()
print("ready", flush=True)
for line in sys.stdin:
    before = gc.get_stats()
    gc.enable()
    kept = [[] for _ in range(200000)]
    gc.collect()
    gc.disable()
    print(json.dumps({f"generation {number}": new["collections"] - old["collections"]
                      for number, (old, new) in enumerate(zip(before, gc.get_stats()))}))
    sys.stdout.flush()
"""


def listing(run, target):
    return run.gcbpf("list", "-p", target.pid).finish().out


def edited(path, folder, old, new):
    """A copy that claims to be something else."""
    content, copy = path.read_bytes(), folder / path.name
    assert old in content and len(old) == len(new)
    copy.write_bytes(content.replace(old, new))
    copy.chmod(0o755)
    return copy


def java_with(library, prefix=()):
    return Build("java", "hotspot", lambda folder: [
        *prefix, *runtime_hotspot.java_with(library, 17, folder, "-XX:+UseSerialGC")],
        10, runtime_hotspot.account)


def without_probes(folder):
    return edited(stripped(LIBJVM), folder, b"stapsdt", b"nothing")


def test_a_stripped_jvm_without_probes_is_refused(run):
    target = java_with(without_probes(run.folder)).start(run)
    assert "stripped and has no USDT probes; install its debug symbols" in (
        run.gcbpf("-p", target.pid).finish(1).err)


def test_a_debug_file_is_found_by_build_id_in_the_targets_root(run):
    notes = subprocess.check_output(["readelf", "-n", LIBJVM], text=True)
    build_id = re.search(r"Build ID: (\w+)", notes)[1]
    debug_file = run.folder / f"lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", LIBJVM, debug_file], check=True)
    installed = ["unshare", "-m", "sh", "-c",
                 'mount -t overlay debug -o "lowerdir=$0:/usr/lib" /usr/lib && exec "$@"',
                 run.folder / "lib"]
    process, account = measure(run, java_with(without_probes(run.folder), installed))
    assert process["pauses"]["count"] == account.pauses
    runtime_hotspot.check_stopping(process, account)


def test_a_stripped_jvm_whose_end_is_not_found_ends_with_the_operation(run):
    """Without unwinding tables no function can be located."""
    library = edited(stripped(LIBJVM), run.folder, b".eh_frame", b".no_frame")
    build = java_with(library)
    assert "vmops__end" in run.gcbpf("list", "--exe", library).finish().out
    process, account = measure(run, build)
    assert (process["pauses"]["count"], process["unmatched"]) == (account.pauses, 0)


def test_an_unknown_jvm_has_the_heap_that_its_code_confirms(run):
    build = java_with(edited(LIBJVM, run.folder, b" JRE (17.", b" JRE (99."))
    process, account = measure(run, build)
    assert (process["description"], process["pauses"]["count"]) == ("HotSpot 99", account.pauses)
    last = runtime_hotspot.STOPPING.findall(account.details)[-1]
    assert process["heap"]["after"] >> 20 == int(last[3])


def test_a_jvm_whose_code_confirms_nothing_has_pauses_and_no_heap(run):
    build = java_with(edited(LIBJVM, run.folder, b"SummaryEventSender", b"SummaryEventRender"))
    process, account = measure(run, build)
    assert process["pauses"]["count"] == account.pauses
    assert "after" not in process.get("heap", {})
    assert re.search("heap before and after +the code of this", listing(run, build.start(run)))


def test_an_unseen_go_has_what_its_code_confirms(run):
    program = edited(runtime_go.program("1.19", "stripped"), run.folder, b"go1.19", b"go1.99")
    build = dataclasses.replace(runtime_go.build("1.19", "stripped"), command=lambda folder: [
        "sh", "-c", 'GODEBUG=gctrace=1 exec "$0" 2>"$1"', program, folder / "gc.log"])
    process, account = measure(run, build)
    assert (process["description"], process["pauses"]["count"]) == ("Go 1.99", account.pauses)
    process["description"] = "Go 1.19"
    runtime_go.check(process, account)


def test_an_obfuscated_go_is_refused(run):
    program = edited(runtime_go.program("1.19", "stripped"), run.folder, b"procresize",
                     b"abcdefghij")
    target = run.target(program)
    assert "lacks a function that gcbpf probes" in run.gcbpf("-p", target.pid).finish(1).err


@pytest.mark.wide
@pytest.mark.ci
def test_bun_is_not_taken_for_node(run):
    listing = run.gcbpf("list", "--exe", environment("bun", "bun") / "bin/bun").finish(1).out
    assert listing.startswith("Bun") and "JavaScriptCore" in listing and "Node" not in listing


def test_a_node_that_copies_its_code_is_refused_and_unharmed(run):
    waits = ["node", "--use-largepages=silent", "-e",
             "console.log('ready'); process.stdin.resume()"]
    target = run.target(*waits)
    assert "start it without --use-largepages" in run.gcbpf("-p", target.pid).finish(1).err
    tracer = run.gcbpf("--", "node", "--expose-gc", "-e", "gc(); console.log('survived')",
                       env={**os.environ, "NODE_OPTIONS": "--use-largepages=silent"})
    tracer.wait(PATIENCE)
    assert "survived" in tracer.out and "start it without --use-largepages" in tracer.err


@pytest.mark.parametrize("scope", ["-p", "--"])
def test_a_traced_nodes_child_that_copies_its_code_is_unharmed(run, scope):
    (run.folder / "child.js").write_text("gc()")
    (run.folder / "parent.js").write_text("""
        const fs = require('fs'), child_process = require('child_process');
        console.log('ready');
        fs.readSync(0, Buffer.alloc(1));
        const execArgv = ['--use-largepages=silent', '--expose-gc'], ends = [];
        const next = () => ends.length == 10 ? console.log(ends.join('')) :
            child_process.fork(__dirname + '/child.js', {execArgv})
                .on('exit', (status, signal) => next(ends.push(signal || status)));
        next()""")
    command = ["node", run.folder / "parent.js"]
    if scope == "-p":
        target = run.target(*command)
        tracer = run.trace("-p", target.pid)
        assert target.ask() == "0" * 10
    else:
        tracer = run.gcbpf("-o", os.devnull, "--", *command)
        assert tracer.finish().out.split() == ["ready", "0" * 10]
    assert "start it without --use-largepages" in tracer.finish().err


def test_a_target_survives_a_killed_tracer(run):
    build = next(build for build in builds() if build.name == "go-1.19-plain-assists")
    target = build.start(run)
    tracer = run.trace("-p", target.pid, *build.options)
    target.say(build.rounds)
    tracer.kill()
    assert json.loads(target.hear())["cycles"] > 0
    assert build.work(run, target).pauses > 0


def test_ruby_needs_no_timing_of_its_own(run):
    build = Build("ruby", "ruby", runtime_ruby.command(runtime_ruby.debian, "unmeasured"), 3)
    process, account = measure(run, build)
    assert process["pauses"]["count"] == account.pauses > 0
    assert counts(process)["minor"] == account.details["minor"]


@pytest.mark.wide
def test_a_ruby_whose_events_are_not_found_is_timed_by_its_clock(run):
    """The number of the event GC_END_MARK is changed where the collector passes it."""
    library = edited(runtime_ruby.conda() / "lib/libruby.so", run.folder,
                     b"\xbe\x00\x00\x80\x00", b"\xbe\x00\x00\x00\x00")
    build = Build("ruby", "ruby", lambda folder: [
        "env", f"LD_PRELOAD={library}", *runtime_ruby.command(runtime_ruby.conda)(folder)], 10)
    process, account = measure(run, build)
    assert process["pauses"]["count"] >= account.pauses
    assert process["pauses"]["sum_ns"] >= 0.95 * account.details["cpu_ns"]
    assert "mark and sweep are a pause each" in listing(run, build.start(run))
    assert "GC.measure_total_time" in run.trace("-p", build.start(run).pid).stop().err


@pytest.mark.wide
@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14", "3.14t", "3.15"])
def test_cpython_needs_no_callbacks(run, version):
    target = run.target(runtime_cpython.conda(version) / "bin/python3", "-c", WITHOUT_CALLBACKS)
    tracer = run.trace("-p", target.pid, "--json")
    own = {name: count for name, count in json.loads(target.ask()).items() if count}
    own["generation 2"] -= 1
    assert cycles(tracer.stop().process) == {
        ("generation 2", "gc.collect()"): 1,
        **{(name, None): count for name, count in own.items() if count}}


@pytest.mark.wide
@pytest.mark.parametrize("name", [b"caml_cycle_heap_stw", b"caml_cycle_heap_from_stw_single"],
                         ids=["as-in-5.1", "as-in-5.2"])
def test_ocaml_5s_major_cycles_under_either_name(run, name):
    present = b"caml_cycle_heap_from_stw_single"
    target = run.target(edited(runtime_ocaml.program_5("ocaml5_stat.ml"), run.folder, present,
                               name.ljust(len(present), b"\0")), cwd=run.folder)
    tracer = run.trace("-p", target.pid, "--json")
    _, majors = map(int, target.ask(10).split())
    assert cycles(tracer.stop().process).get(("major", None)) == majors > 0
