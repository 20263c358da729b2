"""Functions that a compiler or BOLT has copied or split."""
import subprocess
from pathlib import Path

import pytest

from conformance import runtime_cpython
from conformance.harness import WORKLOADS, stripped
from support.build import built, c_program
from support.processes import counts

# BOLT cannot move the computed gotos of a position-independent interpreter.
BOLT = ('set -f && program=$1 && shift && '
        'bolt="/usr/lib/llvm-19/bin/llvm-bolt -skip-funcs=_PyEval_EvalFrameDefault.*,sre_ucs.*" && '
        '$bolt "$program" -instrument --instrumentation-file="$0.profile" -o "$0.counting" && '
        'echo 100 | "$0.counting" "$@" && '
        '$bolt "$program" -data "$0.profile" -o "$0" -reorder-blocks=ext-tsp -split-functions '
        '-reorder-functions=cdsort -split-all-cold -split-strategy=cdsplit -use-gnu-stack')
COLLECTS = """
import gc, os, sys
gc.disable()
kept = [[] for _ in range(1000)]
os.write(1, b"ready\\n")
sys.stdin.readline()
for generation, times in enumerate([3, 5, 37]):
    for _ in range(times):
        gc.collect(generation)
os.write(1, b"done\\n")
sys.stdin.readline()
"""
COLLECTED = {"generation 0": 3, "generation 1": 5, "generation 2": 37}


def bolted(program, *training):
    return built(program.name, [program],
                 lambda output: ["sh", "-c", BOLT, output, program, *training])


def symbols(program):
    return subprocess.check_output(["nm", "-j", program], text=True).split()


def split():
    return c_program("split.c", "-fipa-cp-clone", "-Wl,--emit-relocs")


def trace(run, command, *options):
    target = run.target(*command)
    tracer = run.trace("-p", target.pid, "--json", *options)
    assert target.ask(10)
    assert tracer.stop().process["unmatched"] == 0
    return tracer


def test_a_function_that_bolt_has_split(run):
    program = bolted(split(), "1")
    assert "bolted_collect.cold" in symbols(program)
    tracer = trace(run, [program], "--hook", "bolted_collect")
    assert counts(tracer.process) == {"bolted_collect": 50}


def test_a_function_and_its_part_count_once(run):
    assert {"guarded_collect", "guarded_collect.part.0"} <= set(symbols(split()))
    tracer = trace(run, [split()], "--hook", "guarded_collect")
    assert counts(tracer.process) == {"guarded_collect": 30}


def test_a_clones_argument_is_unknown_and_that_is_said(run):
    assert "cloned_collect.constprop.0" in symbols(split())
    hooks = run.folder / "split.ini"
    hooks.write_text("[pause]\nfunction = cloned_collect\nname = s32 arg1\nnames = a, b, c\n")
    tracer = trace(run, [split()], "--hooks", hooks)
    assert counts(tracer.process) == {"unknown": 10}
    assert "split.ini:3: arg1 is unknown in cloned_collect.constprop.0" in tracer.err
    listing = run.gcbpf("list", "-p", run.target(split()).pid, "--hooks", hooks).finish().out
    assert "cloned_collect.constprop.0 may have lost or moved it" in listing


@pytest.mark.wide
@pytest.mark.parametrize("version", [pytest.param("3.8", marks=pytest.mark.ci), "2.7"])
@pytest.mark.parametrize("has_symbols", [True, False], ids=["symbols", "stripped"])
def test_cpython_whose_first_argument_is_the_generation(run, version, has_symbols):
    home = runtime_cpython.conda(version)
    command = [home / "bin/python"]
    if not has_symbols:
        command = ["env", f"PYTHONHOME={home}", stripped(*command)] if version == "3.8" else [
            "env", f"LD_PRELOAD={stripped(home / 'lib/libpython2.7.so')}", *command]
    assert counts(trace(run, [*command, "-c", COLLECTS]).process) == COLLECTED


def bolted_cpython(is_pie):
    """Debian's static library, without its USDT probes."""
    library = next(Path("/usr/lib/python3.11").glob(
        f"config-*/libpython3.11{'-pic' if is_pie else ''}.a"))
    plain = built("libpython.a", [library],
                  lambda output: ["objcopy", "-R", ".note.stapsdt", library, output])
    program = c_program(WORKLOADS / "embedded_python.c", "-pie" if is_pie else "-no-pie",
                        "-Wl,--emit-relocs,-E", plain, "-lm", "-lz", "-l:libexpat.so.1")
    return bolted(program, "-c", "kept = [[[]] for _ in range(200000)]")


@pytest.mark.wide
@pytest.mark.parametrize("has_symbols", [True, False], ids=["symbols", "stripped"])
@pytest.mark.parametrize("is_pie", [True, False], ids=["pie", "fixed"])
def test_cpython_that_bolt_has_split(run, is_pie, has_symbols):
    program = bolted_cpython(is_pie)
    assert "gc_collect_main.warm" in symbols(program)
    python = program if has_symbols else stripped(program)
    assert counts(trace(run, [python, "-c", COLLECTS]).process) == COLLECTED
