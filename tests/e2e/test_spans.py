"""Pairing, nesting and naming, on a program with the probes of gcbpf.h."""
import pytest

from support.build import c_program
from support.processes import counts, spans


@pytest.fixture
def traced(run):
    """The totals after the script program has run these lines."""
    def trace(*lines, options=()):
        target = run.target(c_program("script.c"))
        tracer = run.trace("-p", target.pid, "--json", *options)
        trace.own_ns = sum(int(target.ask(line)) for line in lines)
        target.finish()
        return tracer.finish().process
    return trace


def test_count_is_exact_and_total_agrees(traced):
    process = traced("repeat 40 pause young 20000 done", "repeat 3 pause full 200000 done")
    assert counts(process) == {"young": 40, "full": 3}
    assert process["pauses"]["count"] == 43
    assert process["pauses"]["sum_ns"] == pytest.approx(traced.own_ns, rel=0.05)
    assert process["pauses"]["min_ns"] >= 20_000_000
    assert sum(count for _, count in process["pauses"]["buckets"]) == 43
    assert process["longest"][0]["duration_ns"] == process["pauses"]["max_ns"]
    assert "other_stops" not in process


def test_a_pause_past_32_bits_of_nanoseconds(traced):
    pauses = traced("begin pause long sleep 4400000 end pause")["pauses"]
    assert 4.4e9 <= pauses["sum_ns"] == pauses["max_ns"] == pauses["p50_ns"] < 6e9


def test_phases_form_a_tree_with_self_time(traced):
    phases = " ".join(f"begin phase p{level} spin 200" for level in range(11))
    process = traced(f"repeat 5 begin gc major {phases} {'end phase ' * 11} end gc done")
    tree = spans(process)
    path = ["major"] + [f"p{level}" for level in range(11)]
    assert counts(process) == {"/".join(path[:depth]): 5 for depth in range(1, 13)}
    assert sum(span["self_ns"] for span in tree.values()) == process["pauses"]["sum_ns"]
    assert (process["pauses"]["count"], process["cycles"]) == (5, 5)
    assert process["longest"][0]["cause"] == "test"


def test_too_deep_is_counted_and_spoils_nothing(traced):
    process = traced("begin pause deep repeat 30 begin phase p done repeat 30 end phase done",
                     "end pause begin pause next begin phase mark end phase end pause")
    assert (process["too_deep"], process["unmatched"]) == (19, 0)
    assert counts(process)["next/mark"] == 1
    assert process["pauses"]["count"] == 2


def test_concurrent_work_and_stalls_are_not_pauses(traced):
    process = traced("begin cycle marking begin pause start begin concurrent mark end pause",
                     "begin phase roots spin 30000 end phase begin stall assist end stall",
                     "begin pause finish end concurrent end pause thread end cycle done")
    assert counts(process) == {"start": 1, "finish": 1}
    assert counts(process, "concurrent") == {"mark": 1, "mark/roots": 1}
    assert counts(process, "stall") == {"assist": 1}
    assert (process["cycles"], process["unmatched"]) == (1, 0)
    assert process["pauses"]["count"] == 2


def test_keyed_spans_end_on_another_thread(traced):
    process = traced("begin_for concurrent 1 a begin_for concurrent 2 b begin_for pause 1 c",
                     "thread end_for pause 1 end_for concurrent 2 sleep 20000 done",
                     "thread end_for concurrent 1 end_for stall 9 done")
    assert counts(process) == {"c": 1}
    concurrent = spans(process, "concurrent")
    assert concurrent["a"]["sum_ns"] > 15e6 + concurrent["b"]["sum_ns"]
    assert process["unmatched"] == 1


def test_two_heaps_pause_at_once(traced):
    process = traced("begin pause one spin 5000 thread pause two 1000 done spin 5000 end pause")
    assert counts(process) == {"one": 1, "two": 1}
    assert spans(process)["one"]["sum_ns"] > 10e6 + spans(process)["two"]["sum_ns"]


def test_attach_in_mid_pause(run):
    target = run.target(c_program("script.c"))
    target.ask("begin gc early begin phase mark")
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("end phase end gc pause whole 1000")
    process = tracer.stop().process
    assert counts(process) == {"whole": 1}
    assert process["unmatched"] == 2


@pytest.mark.parametrize("later", [3, 200])
@pytest.mark.parametrize("abandoned", ["lost", "ok"])
def test_an_abandoned_begin_is_counted_and_later_pauses_are_right(traced, abandoned, later):
    process = traced(f"begin pause {abandoned} begin phase cut sleep 200000",
                     f"repeat {later} begin pause ok begin phase mark end phase end pause done")
    assert counts(process) == {"ok": later, "ok/mark": later}
    assert process["pauses"]["max_ns"] < 200e6
    assert process["unmatched"] >= 1


def test_nested_pauses_count_once(traced):
    process = traced("repeat 100 begin gc outer pause inner 10 pause inner 10 end gc done")
    assert counts(process) == {"outer": 100, "outer/inner": 200}
    assert (process["pauses"]["count"], process["unmatched"]) == (100, 0)


def test_an_open_phase_ends_with_its_pause(traced):
    process = traced("begin pause a begin phase open end pause end phase end pause pause b 0")
    assert counts(process) == {"a": 1, "b": 1}
    assert process["unmatched"] == 3


def test_counts_heap_and_time_to_safepoint(traced):
    process = traced("repeat 4 begin gc g spin 1000 stopped count freed 5 heap 900 300 end gc done")
    assert process["counts"] == {"freed": 20}
    assert process["heap"] == {"before": 900, "after": 300, "reclaimed": 2400, "live": 300,
                               "live_is_upper_bound": True}
    assert spans(process)["g/time to safepoint"]["min_ns"] >= 1e6


def test_a_phase_before_the_safepoint_is_not_counted_twice(traced):
    process = traced("begin gc g begin phase early spin 2000 end phase",
                     "begin phase across spin 2000 stopped end phase end gc")
    assert sum(span["self_ns"] for span in process["spans"]) == process["pauses"]["sum_ns"]


def test_endless_new_names_go_to_other(traced):
    process = traced("repeat 20000 pause cycle_# 0 done")
    assert process["pauses"]["count"] == 20000
    assert len(process["spans"]) <= 1026
    assert counts(process)["other"] >= 18000


def test_intervals_add_up_to_the_totals(run):
    target = run.target(c_program("script.c"))
    tracer = run.trace("-p", target.pid, "--json", "-i", "0.02")
    target.ask("repeat 300000 pause p 0 done")
    *intervals, final = tracer.stop().lines
    counted = [line["processes"][0]["pauses"]["count"] for line in intervals]
    assert tracer.process["pauses"]["count"] == 300000
    assert sum(count > 0 for count in counted) > 1
    assert 0 < sum(counted) <= 300000
    assert not any(line["final"] for line in intervals)
