"""`gcbpf diff --threshold` and `gcbpf report --budget`, on recordings whose cost is known."""
import itertools
import json
import random

import pytest

from support.build import c_program
from support.paths import ROOT
from support.recordings import (START_NS, block_of, gcbpf, header, only_process, read_messages,
                                write_messages)

MS = 10**6
INTERVAL = 500 * MS
FIRST_VERSION = ROOT / "tests/recordings/version1.rec"


def interval(number, pauses, stalls, gc_cpu, cpu, vitals):
    """Its pauses and stalls are lengths in ms, and its CPU times shares of one CPU."""
    lengths = [*pauses, *stalls]
    start = number * INTERVAL
    block = block_of([(start + i * INTERVAL // len(lengths), int(length * MS))
                      for i, length in enumerate(lengths)], INTERVAL)
    block.start_ns = block.interval_start_ns = START_NS + start
    block.end_ns, block.is_last = block.start_ns + INTERVAL, False
    block.paths.add(name=1, type=2)
    block.tracks.add(kind="SPAN", what=1)
    block.events.track[:] = [0] * len(pauses) + [1] * len(stalls)
    for column in ("safepoint_ns", "heap_before", "heap_after"):
        del getattr(block.events, column)[len(pauses):]
    (tally,) = block.tallies
    tally.exited, tally.process_cpu_ns = False, int(cpu * INTERVAL)
    tally.tells_gc_cpu, tally.gc_cpu_ns = gc_cpu is not None, int((gc_cpu or 0) * INTERVAL)
    if vitals:
        collector, limit, gogc = vitals
        block.strings.extend([collector, "-Xmx", "GOGC"])
        tally.vitals.collector, tally.vitals.limit_setting, tally.vitals.heap_limit = 2, 3, limit
        tally.vitals.settings.add(name=3, value=limit)
        tally.vitals.settings.add(name=4, value=gogc, unit=1)
    return block


def process(pauses=(), stalls=(), gc_cpu=None, cpu=1, vitals=None, service="app.jar", seed=0,
            intervals=12):
    """With a seed, the run's speed is off by up to 7%, and each interval's by about 15%."""
    generator, blocks = random.Random(seed), []
    run = generator.uniform(0.93, 1.07) if seed else 1
    for number in range(intervals):
        slow = run * generator.lognormvariate(0, 0.15) if seed else 1
        blocks.append(interval(number, [slow * ms for ms in pauses], [slow * ms for ms in stalls],
                               gc_cpu and slow * gc_cpu, cpu, vitals))
        blocks[-1].processes[0].service = service
    return blocks


@pytest.fixture
def write(tmp_path):
    names = itertools.count()

    def write(*processes, complete=True):
        for number, blocks in enumerate(processes):
            for block in blocks:
                block.processes[0].id, block.processes[0].pid = number + 1, number + 100
        blocks = [block for together in zip(*processes) for block in together]
        for sequence, block in enumerate(blocks):
            block.sequence, block.is_last = sequence, complete and block is blocks[-1]
        return write_messages(tmp_path / f"{next(names)}.rec", [header(), *blocks])
    return write


def diff(before, after, *options, status=0):
    return json.loads(gcbpf("diff", before, after, "--threshold", "10%", "--json", *options,
                            status=status).stdout)


def test_a_cure_is_better_though_its_percentiles_rise(write):
    small = write(process([2] * 50 + [100], gc_cpu=0.4, vitals=("Serial", 192 << 20, 100)))
    large = write(process([25] * 2, gc_cpu=0.12, vitals=("G1", 1 << 30, 400)))
    result = diff(small, large)
    assert result["better"] and result["verdict"].startswith("Better: paused, cpu, wait fell")
    assert result["changed"] == ["Serial, 192 MB → G1, 1 GB", "GOGC 100 → 400"]
    text = gcbpf("diff", small, large).stdout
    assert "Serial, 192 MB → G1, 1 GB" in text and "worse" not in text.lower()
    assert diff(large, small, status=3)["verdict"].startswith("Worse: paused, cpu, wait rose")
    assert diff(small, large, "--metric", "p50", status=3)["verdict"].startswith("Worse: p50")
    assert diff(small, small)["changed"] == []


def test_stalls_are_worse_though_the_pauses_have_gone(write):
    result = diff(write(process([10] * 2)), write(process([0.02] * 6, stalls=[50] * 5)), status=3)
    assert result["verdict"].startswith("Worse: stalled rose") and not result["better"]
    assert result["metrics"]["stalled"]["after"] == pytest.approx(0.5)


def test_a_program_that_no_longer_collects_is_better(write):
    busy, cured = write(process([10] * 2)), write(process())
    assert diff(busy, cured)["better"]
    diff(cured, busy, status=3)
    diff(busy, write(process(intervals=1)), status=4)


BASE = {"pauses": [5] * 6, "stalls": [10] * 3, "gc_cpu": 0.15}


@pytest.mark.parametrize("metric, doubled", [
    ("paused", {"pauses": [5] * 12}), ("wait", {"pauses": [10] * 3}),
    ("stalled", {"stalls": [10] * 6}), ("cpu", {"gc_cpu": 0.3})])
def test_it_catches_every_doubling(write, metric, doubled):
    for seed in range(1, 6):
        after = write(process(**{**BASE, **doubled}, seed=100 + seed))
        result = diff(write(process(**BASE, seed=seed)), after, status=3)
        assert result["metrics"][metric]["movement"] == "worse"


def test_it_passes_twenty_pairs_of_the_same(write):
    for seed in range(1, 21):
        diff(write(process(**BASE, seed=seed)), write(process(**BASE, seed=100 + seed)))


def test_a_doubling_shows_in_a_program_that_is_mostly_paused(write):
    """Twice the collections for the same work take it from 80% to 89%."""
    diff(write(process([5] * 80)), write(process([5] * 89)), "--threshold", "50%", status=3)


def test_what_is_too_small_to_matter_fails_nothing(write):
    tiny = write(process([0.05] * 4, [0.1], 0.001))
    result = diff(tiny, write(process([0.2] * 8, [2], 0.005)))
    assert result["metrics"]["paused"]["movement"] == "too small to matter"


def test_more_work_in_each_second_is_not_more_gc_cpu(write):
    diff(write(process([1], gc_cpu=0.4, cpu=1)), write(process([1], gc_cpu=0.8, cpu=4)))


def test_a_recording_without_gc_cpu_is_judged_on_the_rest(write):
    old, new = write(process([10] * 2)), write(process([10] * 2, gc_cpu=0.5))
    assert diff(old, new)["verdict"].endswith("Not judged, since a recording lacks it: cpu.")
    diff(old, new, "--metric", "cpu", status=4)
    diff(old, write(process([10] * 4, gc_cpu=0.5)), status=3)


def budget(path, limits, *options, status=0):
    done = gcbpf("report", path, "--json", "--budget", limits, *options, status=status)
    return json.loads(done.stdout)["budget"]


@pytest.mark.parametrize("limits, words", [
    ("paused=5%", "paused is 20% in app.jar, 15% over 5.0%"),
    ("wait=50ms", "wait is 95 ms in app.jar, 45 ms over 50 ms"),
    ("cpu=20%", "cpu is 50% in app.jar, 30% over 20%"),
    ("stalled=1%", "stalled is 4.0% in app.jar, 3.0% over 1.0%")])
def test_a_budget_says_which_figure_is_over_and_by_how_much(write, limits, words):
    path = write(process([100], [20], gc_cpu=0.25, cpu=0.5))
    assert f"Over budget: {words}." in gcbpf("report", path, "--budget", limits, status=3).stdout
    (check,) = budget(path, limits, status=3)["checks"]
    assert check["over_by"] == pytest.approx(check["value"] - check["limit"])
    assert words in gcbpf("report", path, "--html", "--budget", limits, status=3).stderr
    generous = " Paused = 20 % , WAIT=0.1 S,cpu=50%, stalled=150% "
    assert budget(path, generous)["verdict"] == "Within budget."


def test_neither_an_idle_master_nor_a_healthy_service_hides_a_sick_one(write):
    path = write(process(cpu=0), process([40]), process([1], service="well.jar"))
    result = budget(path, "paused=5%", status=3)
    assert [(check["service"], check["value"]) for check in result["checks"]] == [
        ("app.jar", 0.08), ("well.jar", 0.002)]
    assert result["verdict"].endswith("worst in app.jar 101.")


def test_a_budget_does_not_pass_on_what_is_not_known(write):
    assert "cpu is not known for script" in budget(FIRST_VERSION, "cpu=99%", status=4)["verdict"]
    cut = write(process([10]), complete=False)
    assert "is incomplete" in budget(cut, "paused=5%", status=4)["verdict"]
    assert budget(cut, "paused=1%", status=3)["outcome"] == "over"
    head, block = read_messages(write(process(intervals=1)))
    for field in ("processes", "paths", "tracks", "tallies"):
        block.ClearField(field)
    empty = write_messages(cut, [head, block])
    assert "no process" in budget(empty, "paused=5%", status=4)["verdict"]


@pytest.mark.parametrize("limits, words", [
    ("", "is not NAME=LIMIT"), ("paused", "is not NAME=LIMIT"), ("paused=5%,", "is not NAME=LIMIT"),
    ("p99=5ms", "is not one of"), ("paused=0.05", "needs a percentage"),
    ("cpu=101%", "needs a percentage"), ("stalled=-1%", "needs a percentage"),
    ("paused=nan%", "needs a percentage"), ("wait=50", "needs a time"), ("wait=5%", "needs a time"),
    ("cpu=1%,CPU=2%", "given twice")])
def test_a_bad_budget_gets_one_line(limits, words):
    (line,) = gcbpf("report", FIRST_VERSION, "--budget", limits, status=2).stderr.splitlines()
    assert line.startswith("gcbpf: --budget: ") and words in line


def test_a_range_shares_out_cpu_time_and_names_stay_text(write):
    path = write(process([1], gc_cpu=0.25, service="\x1b[2J", vitals=("\x1b" * 99, 1, 1)))
    found = only_process(path, "--from", "1.25s", "--to", "3.25s")
    assert (found["cost"]["gc_cpu_ns"], found["cost"]["process_cpu_ns"]) == (500 * MS, 2000 * MS)
    assert found["service"] == "\\x1b[2J" and found["collector"].startswith("\\x1b\\x1b")


def test_real_recordings_carry_what_the_gates_need(run, tmp_path):
    """No pause is too short, so no load on the machine changes the outcome."""
    paths = {}
    for name, options in (("whole", ()), ("flight", ("--last", "1h"))):
        paths[name] = tmp_path / f"{name}.rec"
        script = run.target(c_program("script.c"))
        recorder = run.trace("record", "-p", script.pid, "-o", paths[name], *options)
        script.ask("repeat 20 pause young 5000 done")
        recorder.stop()
    for path in paths.values():
        result = budget(path, "paused=0.01%,cpu=1%,stalled=0%", status=3)
        assert {check["name"] for check in result["checks"] if "over_by" in check} == {
            "paused", "cpu"}
        assert only_process(path)["rss"] > 0
