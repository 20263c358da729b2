"""A runtime that is recognised but cannot be traced is named, with the cure."""
import os
import shutil
from pathlib import Path

import pytest

from conformance.runtime_dotnet import framework
from support import npm
from support.debian import unpacked


@pytest.mark.parametrize("program, name", [
    ("lua5.4", "Lua 5.4"), ("luajit", "LuaJIT"), ("mono-sgen", "Mono")])
def test_a_stripped_runtime(run, program, name):
    listing = run.gcbpf("list", "--exe", shutil.which(program)).finish(1)
    assert listing.out.startswith(name)
    assert "cannot be traced: it is stripped; install its debug symbols" in listing.out


def test_tracing_it_fails_with_the_same_reason(run):
    target = run.target("lua5.4", "-e", "print('ready') io.flush() io.read()")
    (line,) = run.gcbpf("-p", target.pid).finish(1).err.splitlines()
    assert "Lua 5.4" in line and "cannot be traced" in line and "gcbpf.h" in line


def refusal(run, target):
    (line,) = run.gcbpf("-p", target.pid).finish(1).err.splitlines()
    assert run.gcbpf("list", "-p", target.pid).finish(1).out.count("cannot be traced") == 1
    return line


def test_pypy_is_not_taken_for_cpython(run):
    root = unpacked("pypy3", "pypy3-lib")
    (library,) = root.glob("usr/lib/*/libpypy3*-c.so")
    target = run.target(root / "usr/bin/pypy3", "-S", "-c", "print('ready', flush=True); input()",
                        env={"LD_LIBRARY_PATH": library.parent, "PYPYLOG": f"gc:{run.folder}/log"})
    assert "PyPy cannot be traced: gcbpf has no table" in refusal(run, target)
    target.finish()
    assert "{gc-" in (run.folder / "log").read_text()


def test_erlang(run):
    root = unpacked("erlang-base") / "usr/lib/erlang"
    (programs,) = root.glob("erts-*/bin")
    target = run.target(
        programs / "erlexec", "-noshell", "+S", 1, "-eval", 'io:format("ready~n")',
        env={**os.environ, "ROOTDIR": root, "BINDIR": programs, "EMU": "beam", "PROGNAME": "erl",
             "HOME": run.folder})
    assert "Erlang cannot be traced: each of its processes" in refusal(run, target)


@pytest.mark.wide
def test_a_graalvm_native_image(run):
    package = "google-closure-compiler-linux"
    target = run.target(npm.installed(f"{package}@20260830.0.0") / package / "compiler", ready=None)
    assert "GraalVM native image cannot be traced: its collector" in refusal(run, target)


def listing_without(run, library, text, status):
    """Lists a copy in which a message has changed, as it might in another build."""
    contents = library.read_bytes()
    assert text in contents
    copy = run.folder / library.name
    copy.write_bytes(contents.replace(text, text.swapcase()))
    return run.gcbpf("list", "--exe", copy).finish(status).out


def test_boehm_is_refused_unless_both_strings_lead_to_one_function(run):
    library = next(Path("/usr/lib").glob("*/libgc.so.1"))
    out = listing_without(run, library, b"World-stopped marking took", 1)
    assert "GC_stopped_mark could not be confirmed" in out and "  hook" not in out


@pytest.mark.wide
@pytest.mark.parametrize("text, function", [
    (b"SuspendAllThreads() - Success", "SuspendEE"), (b"ResumeAllThreads(Susp", "RestartEE")])
def test_dotnet_is_refused_if_a_function_is_not_confirmed(run, text, function):
    out = listing_without(run, framework(10) / "libcoreclr.so", text, 1)
    assert f"cannot be traced: {function} could not be confirmed" in out and "  hook" not in out


@pytest.mark.wide
def test_dotnet_keeps_its_pauses_if_only_the_generation_is_not_confirmed(run):
    out = listing_without(run, framework(10) / "libcoreclr.so", b"BEGINGC", 0)
    assert "gc_heap::settings could not be confirmed" in out and "do_pre_gc" not in out
