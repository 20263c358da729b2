"""The triggers of CPython and Ruby against the stacks that they give at the same places."""
import collections
import json
import math
import re
import subprocess
from functools import partial
from pathlib import Path

import pytest

from conformance import runtime_cpython as cpython
from conformance import runtime_ruby
from conformance.harness import WORKLOADS, stripped
from support import musl
from support.build import built, c_program
from support.paths import PYTHON, ROOT

WIDE = pytest.mark.wide
COMPARED = 24  # frames; a deeper stack may be cut


def python(version):
    return [cpython.conda(version) / "bin/python3", WORKLOADS / "stacks.py"]


def stripped_python(version):
    return ["env", f"PYTHONHOME={cpython.conda(version)}", stripped(python(version)[0]),
            WORKLOADS / "stacks.py"]


def embedded_python():
    return [cpython.embedding(next(Path("/usr/lib").glob("*/libpython3.11.so.1.0"))),
            WORKLOADS / "stacks.py"]


PYTHONS = [
    pytest.param(lambda: [PYTHON, WORKLOADS / "stacks.py"], id="cpython-debian"),
    pytest.param(embedded_python, id="cpython-debian-libpython", marks=WIDE),
    pytest.param(lambda: [musl.python() / "bin/python3", WORKLOADS / "stacks.py"],
                 id="cpython-musl", marks=WIDE),
    *(pytest.param(partial(python, version), id=f"cpython-{version}", marks=WIDE)
      for version in ("3.8", "3.9", "3.10", "3.12", "3.13", "3.14", "3.14t", "3.15")),
    *(pytest.param(partial(stripped_python, version), id=f"cpython-{version}-stripped", marks=WIDE)
      for version in ("3.8", "3.14")),
]


def ruby(version, *options, strips=False):
    root = runtime_ruby.home(version)
    preload = [f"LD_PRELOAD={stripped(root / 'lib/libruby.so')}"] if strips else []
    return ["env", *preload, root / "bin/ruby", "-Eutf-8", "--disable-gems", *options,
            WORKLOADS / "stacks.rb"]


def future_ruby():
    """Ruby 4.0, but for the number by which gcbpf would know it."""
    library = runtime_ruby.conda("4.0") / "lib/libruby.so"
    renumber = ("import sys; old, new = (bytes([4, 0, 0, 0, minor]) for minor in (0, 9)); "
                "data, at = open(sys.argv[1], 'rb').read(), int(sys.argv[2], 16); "
                "assert data[at:at + 5] == old; "
                "open(sys.argv[3], 'wb').write(data[:at] + new + data[at + 5:])")
    symbols = subprocess.check_output(["nm", "-D", library], text=True)
    address = re.search(r"(\w+) R ruby_api_version", symbols)[1]
    copy = built("libruby.so", [library],
                 lambda output: [PYTHON, "-c", renumber, library, address, output])
    own = c_program(WORKLOADS / "ruby_version.c", "-shared", "-fPIC")
    return ["env", f"LD_PRELOAD={own} {copy}", *ruby("4.0", *YJIT)[1:]]


YJIT = "--yjit", "--yjit-call-threshold=2"
RUBIES = [
    pytest.param(partial(ruby, "debian", *YJIT), id="ruby-debian-yjit"),
    pytest.param(future_ruby, id="ruby-future", marks=WIDE),
    *(pytest.param(partial(ruby, version), id=f"ruby-{version}", marks=WIDE)
      for version in ("debian", "musl", "3.2", "3.3", "3.4", "4.0")),
    *(pytest.param(partial(ruby, version, *YJIT, strips=True), id=f"ruby-{version}-stripped-yjit",
                   marks=WIDE) for version in ("3.3", "3.4", "4.0")),
]


def as_backtrace(calls):
    """Ruby puts a method in C at its caller's line, and from 3.4 some of its own Ruby code too."""
    shown = []
    for function, file, line in reversed(calls):
        is_own = not file or file.startswith("<internal:")
        shown.append((function, *(shown[-1][1:] if is_own and shown else (file, line))))
    return tuple(reversed(shown))


def frames(trigger):
    calls = [(call["function"], call.get("file"), call.get("line"))
             for call in trigger["stack"]]
    # Ruby's workload notes its stack on the line that then makes this call.
    is_request = calls and calls[0][0].removeprefix("GC.") in ("start", "compact")
    return as_backtrace(calls[1:] if is_request else calls)


def tally(triggers, key):
    counts = collections.Counter()
    for trigger in triggers:
        counts[key(trigger)] += trigger["count"]
    return counts


def traced(run, command, *calls):
    """gcbpf's triggers, and the target's own (name, stack) of each collection."""
    target = run.target(*command())
    tracer = run.trace("-p", target.pid, "--json")
    own = [(name, as_backtrace(stack))
           for call in calls for name, stack in json.loads(target.ask(call))]
    target.finish()
    assert target.returncode == 0
    return tracer.finish().process["triggers"], own


def explicit(triggers):
    return [trigger for trigger in triggers if trigger["explicit"]]


def assert_same_stacks(triggers, own):
    ours = tally(explicit(triggers), lambda trigger: frames(trigger)[:COMPARED])
    own = collections.Counter(stack[:COMPARED] for _, stack in own)
    assert ours == own, f"{list(ours - own)[:1]} is not {list(own - ours)[:1]}"


@pytest.mark.parametrize("command", PYTHONS + RUBIES)
def test_each_explicit_collection_has_the_runtimes_own_stack(run, command):
    """Also in code that is freed at once, and in a process that exits with no more ado."""
    triggers, own = traced(run, command, "wander(1000)", "replace_code(40)", "vanish()")
    assert len(own) > 1120
    assert_same_stacks(triggers, own)


@pytest.mark.parametrize("command", PYTHONS + RUBIES)
def test_a_deep_stack_says_that_it_is_cut(run, command):
    (trigger,) = explicit(traced(run, command, "descend(100, 1)")[0])
    assert trigger["stack_is_cut"] and len(trigger["stack"]) >= COMPARED


@pytest.mark.parametrize("command", PYTHONS + RUBIES)
def test_samples_have_the_allocators_shares(run, command):
    triggers, own = traced(run, command, "allocate(100)")
    assert not explicit(triggers)
    odds = sum(each["count"] for each in triggers) / sum(each["samples"] for each in triggers)
    for allocator in ("often", "seldom"):
        its = [trigger for trigger in triggers
               if allocator in (call["function"].split("#")[-1] for call in trigger["stack"])]
        count = sum(allocator in (call[0].split("#")[-1] for call in stack) for _, stack in own)
        # At odds of w, a collection adds a variance of w - 1. Going by the allocator's own samples
        # would narrow the bound just when they are too few.
        deviation = math.sqrt(count * (odds - 1))
        assert count > 5
        assert abs(sum(each["count"] for each in its) - count) <= 6 * deviation + 0.05 * count


@pytest.mark.parametrize("command", PYTHONS)
def test_automatic_collections_have_cpythons_own_stacks(run, command):
    triggers, own = traced(run, command, "allocate(30)")
    triggers = [trigger for trigger in triggers if trigger["stack"]]
    assert set() < {frames(trigger) for trigger in triggers} <= {stack for _, stack in own}
    assert tally((each for each in triggers if each["name"] == "generation 2"), frames) == (
        collections.Counter(stack for name, stack in own if name == "generation 2"))


@pytest.mark.parametrize("command", RUBIES)
def test_every_major_collection_has_a_stack_in_ruby(run, command):
    triggers, own = traced(run, command, "hoard")
    majors = [trigger for trigger in triggers if trigger["name"] == "major"]
    assert not explicit(triggers)
    assert sum(trigger["samples"] for trigger in majors) == len(own) >= 3
    assert all(any("hoard" in call[0] for call in frames(trigger)) for trigger in majors)


@WIDE
@pytest.mark.parametrize("command", RUBIES)
def test_another_ractor_has_its_own_stack(run, command):
    triggers, own = traced(run, command, "in_ractor")
    # Up to 3.4 the first Ractor.new collects too.
    assert [stack for stack in map(frames, explicit(triggers))
            if not stack[0][0].endswith("new")] == [own[0][1]]


# The build on musl has no ctypes, for want of libffi.
@pytest.mark.parametrize("command", [each for each in PYTHONS if each.id != "cpython-musl"])
def test_only_a_request_that_collects_is_explicit_in_cpython(run, command):
    triggers, own = traced(run, command, "refuse_then_allocate()", "ask_from_c()", "plain([])",
                           "gc.enable()")
    assert tally(explicit(triggers), lambda each: (each["cause"], frames(each))) == {
        ("PyGC_Collect()", own[-2][1]): 1, ("gc.collect()", own[-1][1]): 1}


@WIDE
@pytest.mark.parametrize("version", [*(f"3.{minor}" for minor in range(8, 16)), "3.14t"])
def test_cpythons_layout_is_that_of_its_headers(tmp_path, version):
    glib = subprocess.check_output(["pkg-config", "--cflags", "--libs", "glib-2.0"], text=True)
    headers = cpython.conda(version) / f"include/python{version}"
    subprocess.run(["gcc", "-w", "-ffunction-sections", "-Wl,--gc-sections", f"-I{headers}",
                    f"-I{headers}/internal/mimalloc", f"-I{ROOT}/user", f"-I{ROOT}/include",
                    "-o", tmp_path / "check", "-xc", WORKLOADS / "cpython_offsets.h",
                    *glib.split()], check=True)
    subprocess.run([tmp_path / "check"], check=True)
