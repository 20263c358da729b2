"""Rates that agree with each other, and figures that say when they cannot be trusted."""
import pytest

from support.build import c_program
from support.recordings import block_of, gcbpf, header, only_process, report, write_messages

MS = 10**6
DISTRUST = "cannot be trusted"


def recording(path, heaps, seconds=10, pid=100):
    """The collections come a tenth of a second apart, and then the program idles."""
    block = block_of([(i * 100 * MS, MS) for i in range(len(heaps))], seconds * 1000 * MS,
                     pid=pid, heaps=heaps)
    tally = block.tallies[0]
    tally.heap_before, tally.heap_after = (size + 1 for size in heaps[-1])
    tally.reclaimed_bytes = sum(before - after for before, after in heaps)
    return write_messages(path, [header(), block])


def rates(process):
    return process.get("allocated_bytes_per_second"), process.get("reclaimed_bytes_per_second")


@pytest.mark.parametrize("heaps, expected", [
    ([(3000, 1000)] * 40, (8000, 8000)),
    ([(3000 + 500 * i, 1500 + 500 * i) for i in range(40)], (7950, 6000)),
    ([(901000, 1000), (3000, 1000)], (400, 90200)),
    ([(3000, 1000)], (None, 200))], ids=["steady", "leaking", "old garbage", "one collection"])
def test_both_rates_are_over_the_observed_time(tmp_path, heaps, expected):
    assert rates(only_process(recording(tmp_path / "gc.rec", heaps))) == expected


def test_the_rates_of_a_steady_heap_agree_in_a_range_and_when_merged(tmp_path):
    busy = recording(tmp_path / "busy.rec", [(3000, 1000)] * 40)
    idle = recording(tmp_path / "idle.rec", [(3000, 1000)], pid=101)
    assert rates(only_process(busy, "--from", 3, "--to", 5)) == (10000, 10000)
    assert rates(report(busy, idle)["merged"]) == (8000, 8000)
    assert gcbpf("report", "-v", busy).stdout.count("7.8 kB/s") == 2


def trace_all(run, path, work):
    """What each command says of one run. An interval that split it would judge only its part."""
    script = run.target(c_program("script.c"))
    tracers = {name: run.trace(*words, "-p", script.pid) for name, words in {
        "live": ["-i", 100], "json": ["--json", "-i", 100], "top": ["top", "-i", 100],
        "log": ["log"], "record": ["record", "-o", path]}.items()}
    script.ask(work)
    script.finish()
    said = {name: tracer.finish().out + tracer.err for name, tracer in tracers.items()}
    del said["record"]
    for words in (["report"], ["report", "--json"], ["report", "--html"], ["report", "--events"],
                  ["diff", path]):
        done = gcbpf(*words, path)
        said[str(words)] = done.stdout + done.stderr
    return tracers["json"].process, said


@pytest.mark.parametrize("unmatched, pauses, is_trusted", [
    (62, 4, False), (5, 1, True), (62, 1000, True)])
def test_many_unmatched_events_are_said_in_every_output(run, tmp_path, unmatched, pauses,
                                                        is_trusted):
    process, said = trace_all(run, tmp_path / "gc.rec", f"repeat {unmatched} end pause done "
                                                        f"repeat {pauses} pause young 1 done")
    assert (process["unmatched"], process["pauses"]["count"]) == (unmatched, pauses)
    assert ("unreliable" not in process) == is_trusted
    assert {name for name, text in said.items() if DISTRUST in " ".join(text.split())} == (
        set() if is_trusted else set(said))
