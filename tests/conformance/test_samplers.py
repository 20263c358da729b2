"""What is read from CPython, Ruby, Node.js and .NET, against what each says of itself."""
import json
import os
from pathlib import Path

import pytest

from conformance import runtime_cpython, runtime_dotnet, runtime_ruby
from conformance.harness import stripped
from support import musl
from support.conda import environment
from support.paths import PYTHON

CPYTHON = """
import gc, json
live = [[] for _ in range(100_000)]
print("ready", flush=True)
input()
gc.set_threshold(5000, 7, 9)
gc.disable()
gc.collect()
print(json.dumps([gc.get_threshold(), len(gc.get_objects())]), flush=True)
input()
"""
RUBY = """
live = Array.new(100_000) { |i| "item #{i}" }
$stdout.sync = true
puts "ready"
gets
4.times { GC.start }
p [GC.stat(:old_objects), GC.stat(:malloc_increase_bytes_limit)]
gets
"""
# While the clock runs it does nothing but collect, and wait for the sweepers.
NODE = """
const fs = require('fs'), v8 = require('v8'), {Worker} = require('worker_threads');
const hear = () => fs.readSync(0, Buffer.alloc(8));
const make = count => Array.from({length: count}, (_, i) => ({i, list: [i]}));
const cpu = () => (used => used.user + used.system)(process.cpuUsage()) * 1000;
const live = make(200000);
let young, used = 0;
gc();
fs.writeSync(1, 'ready\\n');
hear();
for (let i = 0; i < 24; i++) {
  young = make(50000);
  used -= cpu();
  i % 6 == 5 ? gc() : gc({type: 'minor'});
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, i % 6 == 5 ? 50 : 1);
  used += cpu();
}
const say = value => fs.writeSync(1, `${value}\\n`);
say(used);
hear();
new Worker('gc()', {eval: true, resourceLimits: {maxYoungGenerationSizeMb: 6}}).on('exit', () => {
  say(v8.getHeapStatistics().heap_size_limit);
  hear();
});
"""


def wide(*values):
    return [pytest.param(value, marks=pytest.mark.wide) for value in values]


def ask(run, *command, **variables):
    target = run.target(*command, env={**os.environ, **variables})
    tracer = run.trace("-p", target.pid, "--json")
    answer = json.loads(target.ask())
    return tracer.stop().process, answer


def python(build):
    if build == "debian":
        return [PYTHON]
    if build == "musl":
        return [musl.python() / "bin/python3"]
    if build == "debian-libpython":
        return [runtime_cpython.embedding(next(Path("/usr/lib").glob("*/libpython3.11.so.1.0")))]
    home = runtime_cpython.conda(build)
    program = home / "bin/python3"
    return ["env", f"PYTHONHOME={home}", program if build == "3.14t" else stripped(program)]


@pytest.mark.parametrize("build", ["debian", "debian-libpython",
                                   *wide("3.8", "3.9", "3.10", "3.12", "3.13", "3.14", "3.14t",
                                         "3.15", "musl")])
def test_cpython(run, build):
    process, (thresholds, objects) = ask(run, *python(build), "-c", CPYTHON)
    assert process["settings"] == {
        "gc.isenabled": 0, **{f"threshold{i}": value for i, value in enumerate(thresholds)}}
    assert process["collector"] == ("non-generational" if build == "3.14t" else "generational")
    assert process.get("heap", {}).get("live_objects") == (
        None if build == "3.14t" else pytest.approx(objects, rel=0.01))


@pytest.mark.parametrize("version", ["debian", *wide("musl", "3.2", "3.3", "3.4", "4.0")])
def test_ruby(run, version):
    root = runtime_ruby.home(version)
    settings = {"RUBY_GC_HEAP_FREE_SLOTS": 5000, "RUBY_GC_HEAP_GROWTH_MAX_SLOTS": 300_000,
                "RUBY_GC_MALLOC_LIMIT": 20 << 20, "RUBY_GC_MALLOC_LIMIT_MAX": 50 << 20,
                "RUBY_GC_OLDMALLOC_LIMIT": 30 << 20, "RUBY_GC_OLDMALLOC_LIMIT_MAX": 90 << 20,
                "RUBY_GC_HEAP_GROWTH_FACTOR": 1.25, "RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR": 1.3,
                "RUBY_GC_HEAP_FREE_SLOTS_MIN_RATIO": 0.25}
    process, (old, malloc_limit) = ask(run, root / "bin/ruby", "--disable-gems", "-e", RUBY,
                                       **{name: str(value) for name, value in settings.items()})
    assert process["settings"] == settings
    assert process["settings"]["RUBY_GC_MALLOC_LIMIT"] == malloc_limit
    assert process["heap"]["live_objects"] == pytest.approx(old, rel=0.01)


@pytest.mark.parametrize("version", ["system", *wide(18, 22, 24, 26)])
def test_node(run, version):
    root = Path("/usr") if version == "system" else environment(f"node{version}",
                                                                f"nodejs={version}")
    target = run.target(root / "bin/node", "--expose-gc", "--max-old-space-size=900",
                        "--min-semi-space-size=32", "--max-semi-space-size=32", "-e", NODE)
    tracer = run.trace("-p", target.pid, "--json")
    own_ns = int(target.ask())
    process = tracer.stop().process
    assert process["cost"]["gc_cpu_ns"] == pytest.approx(own_ns, rel=0.1)
    old, semi = 900 << 20, 32 << 20
    assert process["settings"] == {"--max-old-space-size": old, "--max-semi-space-size": semi}
    assert process["heap"]["limit"] == old
    assert process["heap"]["limit_setting"] == "--max-old-space-size"
    assert int(target.ask()) == old + 3 * semi


@pytest.mark.wide
@pytest.mark.parametrize("version", runtime_dotnet.VERSIONS)
@pytest.mark.parametrize("mode", runtime_dotnet.MODES)
def test_dotnet(run, version, mode):
    process, (own_ns, is_server, is_concurrent, limit, live, counts) = ask(
        run, *runtime_dotnet.command(version, run.folder, "Collect"), **runtime_dotnet.ENVIRONMENT,
        **runtime_dotnet.MODES[mode], DOTNET_GCHeapHardLimitPercent="0x10",
        DOTNET_GCgen0size="4000000", DOTNET_GCLOHThreshold="20000")
    assert process["settings"]["GCgen0size"] == 0x4000000
    assert process["settings"]["GCLOHThreshold"] == 0x20000
    assert process["collector"] == ("server" if is_server else "workstation")
    assert process["settings"]["gcServer"] == is_server == mode.startswith("server")
    assert process["settings"]["gcConcurrent"] == is_concurrent == mode.endswith("background")
    assert process["heap"]["limit"] == process["settings"]["GCHeapHardLimit"] == limit
    assert process["cost"]["gc_cpu_ns"] == pytest.approx(own_ns, rel=0.1)
    assert process["heap"]["after"] == live
    assert is_concurrent or process["counts"] == counts
    assert process["heap"]["live"] == live
