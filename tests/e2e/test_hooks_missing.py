"""A hook that no file has is named, with the nearest names, in each scope."""
import shutil

import pytest

from support.build import c_program
from support.paths import PYTHON

SAID = "no file that was loaded has the function toy_colect; nearest: toy_collect"


@pytest.mark.parametrize("command", [[], ["list"]], ids=["live", "list"])
@pytest.mark.parametrize("scope", ["-p", "--exe"])
def test_it_fails_at_once(run, tmp_path, command, scope):
    program = shutil.copy(c_program("unknown.c"), tmp_path)
    target = run.target(program)
    tracer = run.gcbpf(*command, "--hook", "toy_colect", scope,
                       target.pid if scope == "-p" else program).finish(1)
    assert SAID in tracer.err and "no known runtime" not in tracer.err


@pytest.mark.parametrize("given", ["toy.ini", "."])
def test_a_definition_gets_its_line_when_the_command_ends(run, tmp_path, given):
    (tmp_path / "toy.ini").write_text("[pause]\n\nfunction = toy_colect\n")
    tracer = run.gcbpf("--hooks", tmp_path / given, "--", c_program("unknown.c")).finish()
    assert f"toy.ini:3: {SAID}" in tracer.err and "no known runtime" not in tracer.err


def test_beside_a_known_runtime(run):
    target = run.target(PYTHON, "-c", "print('ready', flush=True); input()")
    tracer = run.gcbpf("-p", target.pid, "--hook", "PyGC_Colect").finish(1)
    assert "nearest: PyGC_Collect" in tracer.err


def test_wait_lets_its_library_arrive(run):
    library = c_program("unknown.c", "-shared", "-fPIC", "-Dmain=toy_main", name="libtoy.so")
    target = run.target(PYTHON, "-c", "import ctypes; print('ready', flush=True); input(); "
                        f"ctypes.CDLL('{library}').toy_main()")
    tracer = run.trace("-p", target.pid, "--json", "--wait", "--hook", "toy_mark")
    assert target.ask() == "ready"
    tracer.await_err("Custom hooks")
    target.ask("collect 3")
    totals = {item["runtime"]: item["pauses"] for item in tracer.stop().totals["processes"]}
    assert totals["custom"]["count"] == 3
