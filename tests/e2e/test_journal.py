"""Spans that gcbpf.h times in the target, and hands over in one trap."""
import collections
import os
import random
import time

import pytest

from support.build import c_program
from support.kernel import probe_hits
from support.processes import counts, spans, wait_for

COUNTING = {"env": {**os.environ, "GCBPF_DEBUG": "1"}}
KINDS = ("pause", "concurrent", "stall")


def timed(*library_flags):
    library = c_program("timed.c", "-DLIBRARY", "-shared", "-fPIC", *library_flags,
                        name="libtimed.so")
    return c_program("timed.c", library)


def played(run, line, *library_flags):
    target = run.target(timed(*library_flags))
    tracer = run.trace("-p", target.pid, "--json")
    answer = int(target.ask(line))
    target.finish()
    return answer, tracer.finish()


@pytest.mark.parametrize("phases, traps", [(0, 1), (4, 1), (60, 1), (200, 4)])
def test_traps_for_a_pause(run, phases, traps):
    target = run.target(c_program("script.c"))
    tracer = run.trace("-p", target.pid, "--json", **COUNTING)
    started = time.monotonic()
    target.ask(f"repeat 1000 begin gc young stopped {'begin phase mark end phase ' * phases}"
               "count freed 2 heap 900 100 end gc done")
    rare = 6 + 40 * (time.monotonic() - started)
    assert 1000 * traps <= probe_hits(tracer) <= 1000 * traps + rare
    process = tracer.stop().process
    assert +collections.Counter(counts(process)) == +collections.Counter({
        "young": 1000, "young/time to safepoint": 1000, "young/mark": 1000 * phases})
    assert (process["counts"], process["heap"]["reclaimed"]) == ({"freed": 2000}, 800_000)
    assert sum(span["self_ns"] for span in process["spans"]) == process["pauses"]["sum_ns"]


def test_no_pause_reads_shorter_than_it_was(run):
    """A new thread's first traps are slow, so a later one sets its clock back."""
    target = run.target(c_program("script.c"))
    tracer = run.trace("-p", target.pid, "--json")
    own_ns = int(target.ask("repeat 100 thread repeat 4 pause made 0 done pause young 1100 "
                            "pause young 1100 done done"))
    process = tracer.stop().process
    assert spans(process)["young"]["min_ns"] >= 1_100_000 * (1 - 1e-4)
    assert process["pauses"]["sum_ns"] <= own_ns


def random_phases(chance, path, expected):
    words = []
    while len(path) < 5 and chance.random() < 0.55:
        name = chance.choice(["mark", "built"])
        expected[(*path, name)] += 1
        words += ["begin phase", name, *random_phases(chance, (*path, name), expected), "end phase"]
        if chance.random() < 0.2:
            expected["freed"] += 3
            words.append("count freed 3")
    return words


def random_spans(chance, kinds, expected):
    kind, name = chance.choice(kinds), chance.choice(["young", "made"])
    expected[kind, name] += 1
    others = [other for other in kinds if other != kind]
    inside = random_spans(chance, others, expected) if others and chance.random() < 0.3 else []
    return [f"begin {kind} {name}", *random_phases(chance, (kind, name), expected), *inside,
            *random_phases(chance, (kind, name), expected), f"end {kind}"]


def test_random_programs_under_three_tracers_at_once(run):
    target, expected = run.target(c_program("script.c")), collections.Counter()
    tracers = [run.trace("-p", target.pid, "--json", *more) for more in ((), (), ("--explain",))]
    for seed in range(400):
        target.ask(" ".join(random_spans(random.Random(seed), KINDS, expected)))
    freed = expected.pop("freed")
    for tracer in tracers:
        process = tracer.stop().process
        assert {(span["type"], *span["path"]): span["count"]
                for span in process["spans"]} == expected
        assert (process["counts"], process["unmatched"]) == ({"freed": freed}, 0)


def test_longjmp(run):
    process = played(run, "jump 500")[1].process
    assert counts(process)["young"] == process["pauses"]["count"] == 1000
    assert (counts(process)["young/mark"], process["unmatched"]) == (1500, 500)


def test_a_fork_in_mid_pause_counts_nothing_twice(run):
    program = timed()
    tracer = run.trace("--exe", program, "--json")
    target = run.target(program)
    target.ask("fork 20")
    target.finish()
    processes = {process["pid"]: process for process in tracer.stop().totals["processes"]}
    assert counts(processes.pop(target.pid)) == {"young": 40, "young/mark": 40}
    assert [(counts(child), child["unmatched"]) for child in processes.values()] == [
        ({"young": 1, "young/mark": 1}, 1)] * 20


def test_a_crash_in_mid_pause_loses_only_that_one_and_says_so(run):
    target = run.target(timed())
    tracer = run.trace("-p", target.pid, "--json")
    target.say("crash 100")
    process = tracer.finish().process
    assert (process["pauses"]["count"], process["unmatched"]) == (199, 1)


def test_a_pause_that_never_ends_shows(run):
    target = run.target(timed())
    tracer, view = (run.trace("-p", target.pid, "-i", "0.1", *more) for more in (["--json"], []))
    started = time.monotonic()
    target.ask("hang 5")
    wait_for(lambda: "s or more: young." in view.out, "the view to show it")
    process = tracer.stop().process
    assert (process["pauses"]["count"], process["unmatched"]) == (9, 1)
    assert process["open_pause"]["name"] == "young"
    assert 1e9 <= process["open_pause"]["duration_ns"] <= (time.monotonic() - started) * 1e9
    target.ask()
    totals = view.stop().out.partition("Totals")[2]
    assert "pauses 10 " in totals and "not ended" not in totals and "unmatched" not in totals


@pytest.mark.parametrize("first_stays", [True, False])
def test_what_was_timed_for_an_earlier_tracer_is_not_counted(run, first_stays):
    target = run.target(timed())
    first = run.trace("-p", target.pid, "--json")
    target.ask("hang 5")
    if not first_stays:
        first.stop()
    second = run.trace("-p", target.pid, "--json")
    target.ask()
    target.ask("plain 3")
    process = second.stop().process
    assert (counts(process), process["unmatched"]) == ({"young": 3, "young/mark": 3}, 1)
    assert not first_stays or counts(first.stop().process) == {"young": 13, "young/mark": 13}


@pytest.mark.parametrize("flags", [(), ("-DGCBPF_NO_CLOCK",)], ids=["timed", "plain"])
def test_spans_nest_across_libraries(run, flags):
    process = played(run, "library 300", *flags)[1].process
    assert counts(process) == {
        "young": 600, "young/mark": 600, "young/sweep": 300, "young/sweep/mark": 300,
        "theirs": 150, "theirs/sweep": 150, "theirs/sweep/mark": 150}
    assert (process["counts"], process["unmatched"]) == ({"swept": 150}, 0)


def test_signal_handlers_may_use_the_macros(run):
    interruptions, tracer = played(run, "interrupted 100000")
    assert counts(tracer.process) == {"young": 100_000, "young/mark": 200_000}
    assert counts(tracer.process, "stall") == {"suspended": interruptions}
    assert tracer.process["unmatched"] == 0


def test_more_threads_than_journals(run):
    assert counts(played(run, "crowd 200")[1].process) == {"young": 400, "young/mark": 400}


@pytest.mark.timed
@pytest.mark.parametrize("where", ["inside", "outside", "inside_and_outside"])
def test_cpu_of_pauses_whose_begins_do_not_trap(run, where):
    own_ns, tracer = played(run, f"sleep_{where} 200")
    assert tracer.process["cost"]["gc_cpu_ns"] == pytest.approx(own_ns, rel=0.1)


def test_a_program_that_enters_strict_seccomp_later_is_not_asked_to_read_the_clock(run):
    program = c_program("sandboxed.c")
    tracer = run.trace("--exe", program, "--json")
    target = run.target(program)
    assert [target.ask() for _ in range(3)] == ["ok"] * 3
    assert counts(tracer.stop().process) == {"probed": 3}


def test_a_library_under_strict_seccomp_is_refused(run):
    library = c_program("plugin.c", "-shared", "-fPIC", name="plugin.so")
    target = run.target(c_program("sandboxed.c", "-DGCBPF_DISABLE", "-Wl,--no-as-needed", library))
    assert "-DGCBPF_NO_CLOCK" in run.gcbpf("-p", target.pid).finish(1).err
    assert target.ask() == "ok"
