"""`gcbpf report` and `gcbpf diff` on files whose content is known."""
import gzip
import json
import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.paths import GCBPF, ROOT
from support.processes import counts
from support.recordings import (START_NS, block_of, delimited, events, gcbpf, header, made_up,
                                only_process, read_messages, report, schema, write_messages)

FIRST_VERSION = ROOT / "tests/recordings/version1.rec"
MS = 10**6


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gc.rec"


def test_a_recording_of_the_first_version_still_opens():
    """It is of script.c and every_macro.c, with --explain --events all. Never make it again."""
    result = report(FIRST_VERSION)
    by_name = {process["comm"]: process for process in result["processes"]}
    script, macros = by_name["script"], by_name["every_macro"]
    assert "incomplete" not in result and result["recordings"][0]["host"] == "example"
    assert counts(script) == {"young": 20, "young/mark": 20, "full": 1}
    assert script["longest"][0]["explain"]["blocked_ns"] >= 20 * MS
    assert (script["counts"], script["allocs"]["bytes"]) == ({"freed": 60}, 2000)
    assert script["heap"] == {"before": 9000, "after": 1000, "reclaimed": 160000, "live": 1000,
                              "live_is_upper_bound": True}
    assert macros["chunks"]["freed"]["bytes"] == 5
    assert macros["types"]["type"]["arrays"]["bytes"] == 7
    assert {event["kind"] for event in events(FIRST_VERSION)} == {
        "pause", "concurrent", "stall", "phase", "cycle", "count", "mark", "value", "memory",
        "off_cpu"}


def test_it_needs_no_root_and_reads_a_pipe():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        result = subprocess.run([shutil.copy(GCBPF, folder), "report", "-v", "-"], user=65534,
                                check=True, input=FIRST_VERSION.read_bytes(), capture_output=True)
    assert b"minimum mutator utilisation" in result.stdout


def test_files_from_several_hosts_merge_without_loss(tmp_path):
    lengths = [random.Random(i).lognormvariate(13, 1) for i in range(900)]
    parts = [made_up(tmp_path / f"{i}.rec", lengths[i::3], host=f"web-{i}") for i in range(3)]
    fleet = report(*parts)
    assert fleet["merged"]["pauses"] == only_process(made_up(tmp_path / "one", lengths))["pauses"]
    assert [process["host"] for process in fleet["processes"]] == ["web-0", "web-1", "web-2"]
    text = gcbpf("report", *parts).stdout
    assert "all 3 processes" in text and "pauses 900" in text
    assert "app 100 on web-2" in gcbpf("report", "-v", *parts).stdout


def test_utilisation_and_rates(path):
    process = only_process(made_up(path, [10 * MS] * 50, heaps=[(3000, 1000)] * 50))
    utilisation = {item["window_ns"] // MS: item["utilisation"] for item in process["mmu"]}
    assert utilisation == {1: 0, 2: 0, 5: 0, 10: 0, 20: 0.5, 50: 0.8, 100: 0.9, 200: 0.9, 500: 0.9,
                           1000: 0.9, 2000: 0.9, 5000: 0.9}
    assert process["allocated_bytes_per_second"] == 20000
    assert "allocated_bytes_per_second" not in only_process(made_up(path, [MS] * 5))


@pytest.mark.parametrize("start, end", [
    ("1", "3s"), ("09:00:01", "09:00:03.000"), ("2027-01-15T08:00:01Z", "2027-01-15 09:00:03")])
def test_a_range_keeps_what_starts_in_it(path, start, end):
    made_up(path, [(i + 1) * MS for i in range(50)])
    result = report(path, "--from", start, "--to", end, env={**os.environ, "TZ": "CET-1"})
    (process,) = result["processes"]
    pauses = process["pauses"]
    assert (pauses["count"], pauses["min_ns"], pauses["max_ns"]) == (20, 11 * MS, 30 * MS)
    assert result["elapsed_ns"] == process["observed_ns"] == 2000 * MS


@pytest.mark.parametrize("hours, options, expected", [
    (15, "--from 08:00", [14]), (15, "--from 05:00 --to 07:00", [11, 12]),
    (15, "--to 08:00", range(14)), (15, "--from 23:00 --to 01:00", [5, 6]),
    (15, "--from 17:00", range(15)), (15, "--from 12:00 --to 19:00", [0]),
    (15, "--from 13h --to 08:00", [13]), (15, "--from 10:00", []),
    (30, "--from 17:59:30", range(30)), (30, "--from 17:00", range(23, 30)),
    (1, "--from 17:00 --to 08:00", [0]), (1, "--from 20:00", []),
    (1, "--from 18:30 --to 18:20", [])])
def test_a_time_of_day_in_a_recording_from_18_00(path, hours, options, expected):
    """Each hour starts with a pause, whose length is the hour's number."""
    made_up(path, range(hours), period_ns=3600 * 10**9)
    for source in (path, "-"):
        done = subprocess.run([GCBPF, "report", source, "--events", "--json", *options.split()],
                              input=path.read_bytes(), capture_output=True, env={"TZ": "AEST-10"})
        assert done.returncode == (0 if expected else 1), done.stderr
        assert [json.loads(line)["duration_ns"] for line in done.stdout.splitlines()] == list(
            expected)


def test_a_trace_from_a_pipe_has_the_same_origin():
    piped = subprocess.check_output([GCBPF, "report", "-", "--trace"],
                                    input=FIRST_VERSION.read_bytes())
    assert piped.decode() == gcbpf("report", FIRST_VERSION, "--trace").stdout


def test_a_cycle_tells_how_many_collections_it_holds(path):
    block = block_of([(0, MS)], 10 * MS)
    block.tracks[0].CopyFrom(schema().Track(kind="CYCLE", what=1))
    for column in ("child_ns", "cpu_ns", "safepoint_ns"):
        block.events.ClearField(column)
    block.events.amount.append(2)
    assert [event["count"] for event in events(write_messages(path, [header(), block]))] == [2]
    trace = json.loads(gcbpf("report", path, "--trace").stdout)["traceEvents"]
    assert [event["args"]["count"] for event in trace if event["ph"] == "X"] == [2]


def test_the_keys_of_events_and_of_diff_are_documented():
    compared = json.loads(gcbpf("diff", FIRST_VERSION, FIRST_VERSION, "--json").stdout)
    for page, objects in (("json", events(FIRST_VERSION)),
                          ("recordings", [compared, compared["metrics"]["p50"]])):
        text = (ROOT / f"docs/{page}.md").read_text()
        assert {key for item in objects for key in item if f"`{key}`" not in text} == set()


def test_a_bad_range_gets_one_line(path):
    made_up(path, [MS] * 5)
    assert "nothing was recorded" in gcbpf("report", path, "--from", "1h", status=1).stderr
    assert "is not a time" in gcbpf("report", path, "--from", "noon", status=2).stderr
    assert "later" in gcbpf("report", path, "--from", 5, "--to", 2, status=2).stderr


def test_thousands_of_exited_processes_are_summed_and_not_lost(path):
    blocks = [block_of([(0, MS)], 10 * MS, pid=pid) for pid in range(1, 6001)]
    for number, block in enumerate(blocks):
        block.sequence, block.processes[0].id, block.is_last = number, number + 1, number == 5999
    result = report(write_messages(path, [header(), *blocks]))
    assert len(result["processes"]) == 4097 and result["merged"]["pauses"]["count"] == 6000


def test_the_process_that_exits_last_keeps_its_own_figures(path):
    """It came first, as a server does before its workers."""
    blocks = [block_of([(0, MS)], 10 * MS, pid=pid) for pid in (*range(1, 6001), 1)]
    for number, block in enumerate(blocks):
        block.sequence, block.processes[0].id = number, block.processes[0].pid
        block.interval_start_ns += number * 10 * MS
        block.tallies[0].exited, block.is_last = number > 0, number == 6000
    by_pid = {process["pid"]: process["pauses"]["count"]
              for process in report(write_messages(path, [header(), *blocks]))["processes"]}
    assert by_pid == {0: 1904, 1: 2, **dict.fromkeys(range(1906, 6001), 1)}


@pytest.mark.parametrize("options", [
    "--from 08:56:12.88", "--from 08:56:12.85 --to 08:56:12.86", "--to 08:56:12.883"])
def test_no_range_of_the_first_version_has_more_pause_time_than_time(options):
    processes = report(FIRST_VERSION, *options.split(), env={"TZ": "UTC"})["processes"]
    assert processes
    for process in processes:
        assert 0 < process["pauses"]["sum_ns"] <= process["observed_ns"]


def test_a_pause_that_is_longer_than_an_excerpt_takes_all_of_its_time(path):
    block = block_of([(-90 * MS, 100 * MS)], 10 * MS)
    process = only_process(write_messages(path, [header(is_excerpt=True), block]))
    assert process["pauses"]["sum_ns"] == process["observed_ns"] == 100 * MS


def test_names_from_a_file_stay_text(path):
    made_up(path, [MS], name="\x1b[2J\n", host="\x1b]0;")
    for form in ([], ["--events"], ["--json"], ["--trace"], ["--html"]):
        output = gcbpf("report", path, *form).stdout
        assert "\x1b" not in output and "\\u001b" not in output and "x1b[2J" in output


def test_every_cut_of_a_file_is_an_error_or_is_called_incomplete(path):
    whole = FIRST_VERSION.read_bytes()
    for length in [0, 1, *range(20, len(whole), len(whole) // 40), len(whole) - 1]:
        path.write_bytes(whole[:length])
        result = subprocess.run([GCBPF, "report", "--json", path], capture_output=True, text=True)
        assert len(result.stderr.splitlines()) == 1
        assert json.loads(result.stdout)["incomplete"] if result.returncode == 0 else (
            result.returncode == 1 and "holds no recording" in result.stderr and length < 200)


def after_header(data, times=1):
    return gzip.compress(delimited(header().SerializeToString())) + gzip.compress(data) * times


def altered_block(**fields):
    block = block_of([(0, MS)], 10 * MS)
    block.MergeFrom(schema().Block(**fields))
    return after_header(delimited(block.SerializeToString()))


def padded_blocks():
    return b"".join(delimited(schema().Block(sequence=i + 1, strings=["a" * 10**6])
                              .SerializeToString()) for i in range(20))


@pytest.mark.parametrize("content, complaint", [
    (lambda: Path("/bin/sh").read_bytes(), "is not a gcbpf recording"),
    (lambda: gzip.compress(b"some text\n" * 100), "is not a gcbpf recording"),
    (lambda: gzip.compress(bytes(10**7)) * 1000, "is not a gcbpf recording"),
    (lambda: gzip.compress(delimited(header(version=2).SerializeToString())), "newer gcbpf"),
    (lambda: after_header(bytes(10**7), 1000), "expands over"),
    (lambda: after_header(bytes(1000)), "impossible length"),
    (lambda: after_header(b"\xff\xff\xff\xff\x07" + bytes(1000)), "impossible length"),
    (lambda: after_header(delimited(b"\x08\x01") * 1000, 1000), "repeated"),
    (lambda: after_header(delimited(b"\x2a\x00" * 10**6)), "does not parse"),
    (lambda: after_header(padded_blocks()), "expands over"),
    (lambda: altered_block(paths=[{"parent": 2}]), "a bad path"),
    (lambda: altered_block(tracks=[{"what": 9}]), "a bad track"),
    (lambda: altered_block(events={"track": [0]}), "bad events"),
    (lambda: after_header(delimited(block_of([(-2 * START_NS, 2 * START_NS)], MS)
                                    .SerializeToString())), "impossible time"),
    (lambda: altered_block(tallies=[{"sizes": [999, 1, 1]}]), "a bad tally"),
])
def test_a_bad_file_gets_one_clear_line(path, content, complaint):
    path.write_bytes(content())
    result = gcbpf("report", path, status=1)
    (line,) = result.stderr.splitlines()
    assert complaint in line and str(path) in line and not result.stdout


def test_a_small_file_cannot_take_all_memory(path):
    """Each path gets a histogram from a nanosecond to decades."""
    paths, count = range(1000), 2000
    block = block_of([(0, 0)] * count, MS)
    block.is_last = block.tallies[0].exited = False
    block.strings.extend(map(str, paths))
    block.paths.extend(schema().Path(name=2 + i) for i in paths)
    block.tracks.extend(schema().Track(kind="STOP", what=1 + i) for i in paths)
    block.events.track[:] = [1 + i // 2 for i in range(count)]
    block.events.duration_ns[:] = [1, START_NS] * len(paths)
    blocks = []
    for block.sequence in range(100):
        block.processes[0].id += 1
        blocks.append(delimited(block.SerializeToString()))
    path.write_bytes(after_header(b"".join(blocks)))
    assert "fit in 1 GB" in gcbpf("report", path, status=1).stderr


def test_a_missing_file_or_a_folder_spoils_no_output(path, tmp_path):
    path.write_text("an earlier page")
    for form in ("--html", "--trace"):
        for source in (tmp_path / "none", tmp_path):
            assert "cannot read" in gcbpf("report", source, form, "-o", path, status=1).stderr
    assert path.read_text() == "an earlier page"


def test_fields_from_a_later_writer_are_passed_over(path):
    block = block_of([(0, MS)], 10 * MS).SerializeToString() + b"\xf8\x07\x01"
    path.write_bytes(after_header(delimited(block)))
    assert only_process(path)["longest"][0]["start_unix_ns"] == START_NS


@pytest.fixture
def sample(tmp_path):
    def make(count, factor=1.0, seed=1, period_ns=100 * MS):
        generator = random.Random(seed)
        lengths = [factor * generator.lognormvariate(14, 0.3) for _ in range(count)]
        return made_up(tmp_path / f"{count}-{factor}-{seed}.rec", lengths, period_ns)
    return make


def test_diff_gates_on_a_rise_past_the_threshold(sample):
    before, slower = sample(2000), sample(2000, 1.3, seed=2)
    percentiles = ("--metric", "p50,p90,p99")
    assert "Worse: p50, p90, p99" in gcbpf("diff", before, slower, *percentiles).stdout
    gcbpf("diff", before, slower, "--threshold", "10%", status=3)
    passing = ("diff", before, slower, "--threshold", "50")
    assert "No worse: none of paused, stalled, wait rose" in gcbpf(*passing).stdout
    assert "No worse: none of p50, p90, p99 rose" in gcbpf(*passing, *percentiles).stdout
    assert "No worse: p99 did not rise" in gcbpf(*passing, "--metric", "p99").stdout
    assert "better" in gcbpf("diff", slower, before, "--threshold", "0").stdout
    p50 = json.loads(gcbpf("diff", before, slower, "--json").stdout)["metrics"]["p50"]
    assert p50["after"] / p50["before"] == pytest.approx(1.3, rel=0.05)


def test_diff_does_not_take_noise_for_a_change(sample):
    for seed in range(2, 12):
        gcbpf("diff", sample(60), sample(60, seed=seed), "--threshold", "0")


def test_diff_says_when_there_are_too_few_pauses(sample):
    for count in (0, 3):
        few = gcbpf("diff", sample(count), sample(3, 5.0), "--threshold", 10, status=4)
        assert "Too few pauses to tell paused" in few.stdout and "nan" not in few.stdout
    few = gcbpf("diff", sample(100), sample(100), "--threshold", 10, "--metric", "p99", status=4)
    assert "Too few pauses to tell p99" in few.stdout


def test_diff_sees_more_pauses_of_the_same_length(sample):
    before, after = sample(500), sample(1000, period_ns=50 * MS)
    gcbpf("diff", before, after, "--threshold", 20, status=3)
    gcbpf("diff", before, after, "--threshold", 20, "--metric", "p50,p90")
    text = gcbpf("diff", before, after, "--threshold", 20, "--metric", "share", status=3).stdout
    assert "young" in text.partition("what moved most")[2]


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("fields, excerpt, options, words", [
    ({"is_last": False}, False, [], "is incomplete"),
    ({"lost": 7}, False, ["--from", 1], "lost 7 events"), ({"lost": 7}, True, [], "lost 7 events")])
def test_diff_does_not_pass_on_missing_data(sample, path, side, fields, excerpt, options, words):
    head, block = read_messages(whole := sample(100))
    head.is_excerpt = excerpt
    for name, value in fields.items():
        setattr(block, name, value)
    files = [whole, write_messages(path, [head, block])][::1 if side else -1]
    text = gcbpf("diff", *files, "--threshold", 10, *options, status=4).stdout
    assert f"Cannot tell: gc.rec {words}" in text and "No worse" not in text


def test_diff_shows_losses_that_the_totals_cover(sample, path):
    head, block = read_messages(whole := sample(100))
    block.lost = 7
    text = gcbpf("diff", whole, write_messages(path, [head, block]), "--threshold", 10).stdout
    assert "· 7 lost" in text and "No worse" in text
