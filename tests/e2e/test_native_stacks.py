"""Stacks of gcbpf.h, Boehm and users' hooks, against backtrace() and binutils."""
import collections
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import c_program, go_program
from support.processes import wait_for

FRAMES = "-fno-omit-frame-pointer"


def callers(*flags, compiler="g++"):
    return c_program("callers.cc", "-no-pie", *flags, compiler=compiler)


def names(trigger):
    return [call["function"] for call in trigger["stack"]]


def by_names(process, is_explicit, depth):
    counts = collections.Counter()
    for trigger in process["triggers"]:
        if trigger["explicit"] == is_explicit:
            counts[" < ".join(names(trigger)[:depth])] += trigger["count"]
    return counts


def traced(run, program, *lines, options=()):
    """The program ends before gcbpf has read anything of its stacks."""
    target = run.target(program)
    tracer = run.trace("--json", "-p", target.pid, *options)
    for line in lines:
        target.say(line)
    return target.finish(), tracer.finish().process


def has_open(tracer, path):
    return any(link.resolve() == path for link in Path(f"/proc/{tracer.pid}/fd").iterdir())


def from_binutils(program, addresses):
    """The calls at each return address, as (function, line)."""
    text = subprocess.check_output(
        ["addr2line", "-afi", "-e", program, *(hex(int(at, 16) - 1) for at in addresses)],
        text=True)
    text = subprocess.check_output(["c++filt", "-p"], input=text, text=True)
    return {address: [(name, int(line)) for name, line in re.findall(r"(.*)\n.*:(\d+).*\n", calls)]
            for address, calls in zip(addresses, re.split(r"^0x\w+\n", text, flags=re.M)[1:])}


@pytest.mark.parametrize("compiler", ["g++", pytest.param("clang++", marks=pytest.mark.wide)])
def test_every_request_has_the_stack_of_backtrace(run, compiler):
    program = callers("-g", "-gdwarf-4", FRAMES, compiler=compiler)
    said, process = traced(run, program, "paths 1000")
    # Both are in ask(), but on different lines.
    own = [line.split()[1:] for line in said.splitlines()[:-1]]
    calls = from_binutils(program, sorted({address for stack in own for address in stack}))
    expected = collections.Counter(
        tuple(call for address in stack for call in calls[address])[:8] for stack in own)
    found = collections.Counter()
    for trigger in process["triggers"]:
        assert trigger["explicit"] and names(trigger)[0] == "ask"
        assert trigger["stack"][1]["file"].endswith("callers.cc")
        found[tuple((call["function"], call["line"])
                    for call in trigger["stack"][1:9])] += trigger["count"]

    # binutils gives an inlined function with no mangled name that of the symbol around it.
    def lines(counts):
        return sorted(([line for _, line in stack], stack[1::2], count)
                      for stack, count in counts.items())
    assert lines(found) == lines(expected) and len(found) > 10
    assert {name for stack in found for name, _ in stack[::2]} <= {"choose", "shop::choose"}


def test_frequent_pauses_are_sampled_and_corrected(run):
    _, process = traced(run, callers(FRAMES), "mixed 300000")
    automatic = by_names(process, False, 3)
    assert by_names(process, True, 3) == {"ask < request < main": 300}
    assert automatic.keys() == {"collect < often < main", "collect < seldom < main"}
    samples = sum(trigger["samples"] for trigger in process["triggers"] if not trigger["explicit"])
    assert samples < 30_000
    assert sum(automatic.values()) == pytest.approx(300_000, rel=0.25)
    assert 0.65 < automatic["collect < often < main"] / sum(automatic.values()) < 0.85


def test_a_request_is_charged_for_a_collection_on_another_thread(run):
    _, process = traced(run, callers(FRAMES), "elsewhere 20")
    assert by_names(process, True, 2) == {"ask < main": 20}
    assert not by_names(process, False, 1)


def test_the_stack_ends_where_frame_pointers_do(run):
    _, process = traced(run, callers("-fomit-frame-pointer"), "paths 50")
    assert sum(trigger["count"] for trigger in process["triggers"]) == 50
    for trigger in process["triggers"]:
        assert trigger["stack_is_cut"]
        assert re.fullmatch(r"ask shop::order<\d>", " ".join(names(trigger)))


def test_stripped_code_is_unknown_and_says_its_file(run):
    program = callers("-s", FRAMES)
    _, process = traced(run, program, "elsewhere 1")
    (trigger,) = process["triggers"]
    assert trigger["stack"][:2] == [{"function": "unknown", "file": str(program)}] * 2


def test_unloaded_libraries_keep_their_names_though_they_had_one_address(run):
    target = run.target(callers(FRAMES))
    tracer = run.trace("--json", "-p", target.pid, "-i", "60")
    pages = set()
    for name, flag in (("first", FRAMES), ("other", FRAMES), ("plain", "-fomit-frame-pointer")):
        built = c_program("callback.c", "-shared", "-fPIC", f"-DNAME={name}", flag)
        library = shutil.copy(built, run.folder / f"{name}.so")
        pages.add(int(target.ask(f"plugin {library}"), 16) >> 12)
        wait_for(lambda: has_open(tracer, library), "gcbpf to find the library")
        assert target.ask("close") == "done"
        library.unlink()
    target.finish()
    assert len(pages) == 1
    assert by_names(tracer.finish().process, True, 5) == {
        "ask < request < first < enter < main": 1, "ask < request < other < enter < main": 1,
        "ask < request < plain": 1}


def test_a_definition_tells_requests_apart(run):
    (run.folder / "toy.ini").write_text("[runtime]\nexplicit = ask\n[pause]\nfunction = collect\n")
    _, process = traced(run, callers("-DGCBPF_DISABLE", FRAMES), "mixed 3", "elsewhere 2",
                        options=("--hooks", run.folder / "toy.ini"))
    assert by_names(process, True, 2) == {"ask < main": 2}
    automatic = by_names(process, False, 3)
    assert automatic.keys() <= {"collect < often < main", "collect < seldom < main"}
    assert sum(automatic.values()) == 3


@pytest.mark.parametrize("library", ["-lgc", "-l:libgc.a"])
def test_boehm_is_walked_through_its_own_code(run, library):
    said, process = traced(run, c_program("boehm_callers.c", FRAMES, library), "")
    assert by_names(process, True, 3) == {"GC_gcollect < tidy < main": 20}
    automatic = [trigger for trigger in process["triggers"] if not trigger["explicit"]]
    assert sum(trigger["samples"] for trigger in automatic) > 0 < int(said)
    for trigger in automatic:
        assert re.match(r"((GC_\w+|unknown) )+churn main", " ".join(names(trigger)))


def test_a_hook_on_go_has_go_names(run):
    target = run.target(go_program("../conformance/workloads/stacks.go"))
    tracer = run.trace("--json", "-p", target.pid, "--hook", "main.small")
    target.ask("allocate 3")
    target.finish()
    (process,) = (process for process in tracer.finish().totals["processes"]
                  if process["runtime"] == "custom")
    assert by_names(process, False, 9) == {
        "main.small < main.allocate < main.main < runtime.main < runtime.goexit": 3}


def test_ending_does_not_wait_for_the_scan_of_a_new_process(run):
    program = c_program("sandboxed.c")
    for _ in range(8):
        tracer = run.trace("--exe", program, "--json")
        tracer.send_signal(signal.SIGSTOP)
        target = run.target(program)
        target.ask()
        tracer.send_signal(signal.SIGINT)
        tracer.send_signal(signal.SIGCONT)
        tracer.wait(9)  # it would give names ten seconds
        assert tracer.finish().process["pauses"]["count"] == 1
        target.finish()
