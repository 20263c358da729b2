"""Stacks in the view, the log, recordings, profiles and comparisons."""
import collections
import json
import re
import subprocess

import pytest

from servers import load
from support.build import go_program
from support.paths import GCBPF, PROGRAMS, ROOT
from support.processes import Processes, wait_for
from support.prometheus import Server
from support.recordings import (add_origins, block_of, events, gcbpf, header, made_up,
                                only_process, report, with_origins, write_messages)
from support.terminal import Terminal

SOURCE = PROGRAMS / "handlers.js"
REPORTS = 5
CALL = f"writeReport (handlers.js:{SOURCE.read_text().splitlines().index('  gc();') + 1})"
MS = 10**6
ORIGINS = [
    {"kind": "explicit", "count": 17, "sum": 3200 * MS, "stack": ["lib.gc", "report", "main"]},
    {"kind": "automatic", "count": 70, "sum": 10 * MS, "stack": ["lib.copy", "list", "main"]},
    {"kind": "automatic", "count": 20, "sum": 20 * MS, "stack": ["lib.grow", "list", "main"]},
    {"kind": "automatic", "count": 10, "sum": 900 * MS, "stack": ["a;b c\033[2J"], "is_cut": True},
    {"kind": "automatic", "count": 500, "sum": 7 * MS},
    {"kind": "late", "count": 14, "sum": 1200 * MS,
     "stack": ["lib.hash", *["lib.wrapper"] * 9, "upload"]},
]
ALLOCATION = {"kind": "allocation", "count": 8, "bytes": 4096, "stack": ["list"], "class": "byte[]"}


def handlers(seconds=0.3):
    return "--", "node", "--expose-gc", SOURCE, seconds, REPORTS


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("handlers")
    with Processes(folder) as run:
        run.gcbpf("record", "-o", folder / "node.rec", *handlers()).finish()
    return folder / "node.rec"


def culprit(origin):
    return origin["stack"][origin["culprit"]]["function"] if origin["stack"] else None


def pprof(path, *options):
    """The flat amount of each line of `-top`."""
    text = subprocess.run(["go", "tool", "pprof", "-top", "-nodefraction=0", *options, path],
                          capture_output=True, text=True, check=True).stdout
    lines = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +\S+ +\S+% +(.*)", text, re.M)
    return {name: int(flat) for flat, name in lines if int(flat)}


def test_the_events_add_up_to_the_kernels_totals(recording):
    triggers = only_process(recording)["triggers"]
    assert only_process(recording, "--from", 0)["triggers"] == triggers
    assert sum(one["count"] for one in triggers if one["explicit"]) == REPORTS
    assert {culprit(one) for one in triggers if one["explicit"]} == {"writeReport"}
    merged = report(recording, recording)["merged"]["triggers"]
    assert [one["sum_ns"] for one in merged] == [2 * one["sum_ns"] for one in triggers]


def test_a_range_keeps_a_trigger_with_its_pause(recording):
    pauses = [one for one in events(recording) if one.get("trigger", {}).get("explicit")]
    start_ns = report(recording)["recordings"][0]["start_unix_ns"]
    within = f"{(pauses[2]['start_unix_ns'] + pauses[2]['duration_ns'] // 2 - start_ns) // 1000}us"
    for option, kept in (("--to", pauses[:3]), ("--from", pauses[3:])):
        triggers = only_process(recording, option, within)["triggers"]
        assert sum(one["paused_ns"] for one in triggers if one["explicit"]) == sum(
            pause["duration_ns"] for pause in kept)
    listed = gcbpf("report", "--events", recording).stdout
    assert listed.count(f"explicit: {CALL} < serve") == REPORTS


@pytest.mark.wide
def test_concurrent_cycles_and_samples_of_allocation_add_up_too(run, tmp_path):
    server = run.target(go_program(ROOT / "tests/servers/cache.go"), ready=None)
    port, path = int(server.hear()), tmp_path / "a.rec"
    recorder = run.trace("record", "-p", server.pid, "--events", "spans,allocs", "-o", path)
    wait_for(lambda: load.closed_loop(port, clients=2, seconds=0.3) or any(
        one["kind"] == "cycle" for one in events(path)), "a cycle")
    server.kill()
    recorder.finish()
    totals, summed = only_process(path), only_process(path, "--from", 0)
    for key in ("triggers", "allocation_stacks"):
        assert totals[key] and [{**one, "thread": ""} for one in summed[key]] == [
            {**one, "thread": ""} for one in totals[key]]
    assert sum(one["allocation"]["bytes"] for one in events(path) if "allocation" in one) == sum(
        one["bytes"] for one in totals["allocation_stacks"])


def test_the_flight_recorder_keeps_stacks(run, tmp_path):
    run.gcbpf("record", "--last", "60s", "-o", tmp_path / "a.rec", *handlers(0.6)).finish()
    triggers = only_process(tmp_path / "a.rec")["triggers"]
    assert [culprit(one) for one in triggers if one["explicit"]] == ["writeReport"]
    assert "(other)" not in [one["name"] for one in triggers]


def test_the_live_view_and_the_log_name_the_call(run):
    view, text, lines, cycles = [run.gcbpf(*options, *handlers(0)) for options in (
        ["-v"], ["log"], ["log", "--json"], ["log", "--cycles"])]
    assert re.search(rf"^triggers +{REPORTS} explicit, .*  {re.escape(CALL)}", view.finish().out,
                     re.M)
    assert len(re.findall(rf"mark-compact .*  explicit: {re.escape(CALL)}",
                          text.finish().out)) == REPORTS
    assert all(line.startswith("handlers.js") for line in text.out.splitlines())
    assert cycles.finish().out.count(f"\n  explicit: {CALL}") == REPORTS
    explicit = [one for one in lines.finish().lines if one.get("trigger", {}).get("explicit")]
    assert [culprit(one["trigger"]) for one in explicit] == ["writeReport"] * REPORTS
    assert all(one["trigger"]["paused_ns"] == one["duration_ns"] for one in explicit)


def test_top_shows_stacks_and_metrics_have_none(run):
    pid = run.target("node", "--expose-gc", SOURCE, 60, 10**6, ready=None).pid
    server = Server(run, "-p", pid)
    with Terminal(run, GCBPF, "top", "-i", 0.1, "-p", pid, columns=100, rows=200) as screen:
        screen.await_text("handlers.js")
        screen.type("Enter")
        screen.await_text("> writeReport")
    wait_for(lambda: server.scrape().sum("kind_pauses_total", kind="mark-compact"), "a collection")
    assert not re.search("writeReport|listOrders", server.scrape().text)


def test_the_first_screen_has_shares_of_samples_and_the_late_thread(tmp_path):
    text = gcbpf("report", with_origins(tmp_path / "a.rec", *ORIGINS)).stdout
    assert len(text.splitlines()) < 24 and max(map(len, text.splitlines())) <= 80
    assert "triggers  17 explicit, 3.2 s  lib.gc < report (app.src:2) < main\n" in text
    assert "allocates 90% of 100 samples  lib.copy < list (app.src:2) < main\n" in text
    assert "late         14 times, 1.2 s  lib.hash < … < lib.wrapper < upload (app.src:1)\n" in text
    text = gcbpf("report", "-v", with_origins(tmp_path / "b.rec", *ORIGINS, ALLOCATION)).stdout
    assert "allocates  100% of 8 samples  list (app.src:1)\n" in text
    assert "    lib.gc  app.src:3\n  > report  app.src:2\n    main  app.src:1\n" in text
    assert "4.0 kB of byte[]" in text and "cut here" in text and "\033" not in text


def test_folded_stacks(tmp_path):
    path = with_origins(tmp_path / "a.rec", *ORIGINS, ALLOCATION)
    assert gcbpf("report", "--folded", path).stdout.splitlines() == [
        "(outer calls cut);a:b c\\x1b[2J 900000000", "main;list;lib.copy 10000000",
        "main;list;lib.grow 20000000", "main;report;lib.gc 3200000000", "thread unknown 7000000"]
    assert gcbpf("report", "--folded", "--stacks=late", path).stdout.endswith("hash 1200000000\n")
    assert gcbpf("report", "--folded", "--stacks=allocs", path).stdout == "list;new byte[] 4096\n"
    nothing = gcbpf("report", "--folded", "--stacks=allocs", made_up(tmp_path / "b.rec", [MS]))
    assert not nothing.stdout and "--events spans,allocs" in nothing.stderr
    for wrong in (["--stacks=late"], ["--folded", "--stacks=x"], ["--folded", "--json"]):
        gcbpf("report", *wrong, path, status=2)


def test_go_reads_the_profile(recording, tmp_path):
    profile, expected = tmp_path / "gc.pb.gz", collections.Counter()
    for one in only_process(recording)["triggers"]:
        if one["stack"]:
            expected["{function} {file}:{line}".format(**one["stack"][0])] += one["sum_ns"]
    gcbpf("report", "--pprof", "-o", profile, recording)
    assert pprof(profile, "-lines", "-unit=ns", "-ignore=^thread") == expected
    path = with_origins(tmp_path / "a.rec", *ORIGINS, ALLOCATION)
    gcbpf("report", "--pprof", "--stacks=late", "-o", profile, path, recording)
    assert pprof(profile, "-unit=ms") == {"lib.hash": 1200}
    assert pprof(profile, "-sample_index=alloc_space", "-unit=B") == {"new byte[]": 4096}
    assert pprof(profile, "-sample_index=collections", "-tagfocus=kind=explicit") == {
        "lib.gc": 17, "writeReport": REPORTS}
    assert "looks like a recording" in gcbpf("report", "--pprof", "-o", path, path, status=1).stderr


def test_diff_names_what_grew_by_more_than_chance(tmp_path):
    def automatic(**counts):
        return [{"kind": "automatic", "count": count, "stack": ["lib.new", name]}
                for name, count in counts.items()]
    before = with_origins(tmp_path / "a.rec", *automatic(list=100, steady=400, rare=2), seconds=20)
    after = with_origins(tmp_path / "b.rec", *automatic(list=150, steady=210, rare=5), ORIGINS[0],
                         ALLOCATION)
    grew = json.loads(gcbpf("diff", "--json", before, after).stdout)["grew"]
    assert [(one["kind"], culprit(one), one["before"], one["after"]) for one in grew] == [
        ("explicit", "report", 0, 320 * MS), ("automatic", "list", 5, 15)]
    text = gcbpf("diff", before, after).stdout
    assert re.search(r"\nlib.new < list \(app.src:1\) +5.0 +15.0 +100 → 150\n", text)
    assert "grew" not in gcbpf("diff", after, after).stdout
    assert "grew" not in gcbpf("diff", made_up(tmp_path / "old.rec", [MS]), after).stdout


@pytest.mark.parametrize("spoil", [
    lambda block: setattr(block.stacks.calls[0], "caller", 1),
    lambda block: setattr(block.stacks.calls[1], "file", 999),
    lambda block: setattr(block.stacks.stacks[0], "call", 999),
    lambda block: setattr(block.stacks, "known_calls", 2**32 - 1),
    lambda block: block.ClearField("stacks"),
    lambda block: block.lone_origins.bytes.pop(),
    *[lambda block, column=column: getattr(block.lone_origins, column).__setitem__(0, 99)
      for column in ("kind", "name", "own_thread", "stack", "event", "process")],
])
def test_a_bad_index_is_refused(tmp_path, spoil):
    spoil(block := add_origins(block_of([(0, MS)], 10**9), *ORIGINS))
    path = write_messages(tmp_path / "a.rec", [header(), block])
    assert re.search("a bad (stack|origin)", gcbpf("report", path, status=1).stderr)


def test_a_stack_of_any_length_is_cut(tmp_path):
    path = with_origins(tmp_path / "a.rec", {"kind": "explicit", "stack": ["é" * 999] * 300})
    (trigger,) = only_process(path)["triggers"]
    assert len(trigger["stack"]) == 128 and trigger["stack_is_cut"]
    assert trigger["stack"][0]["function"] == "é" * 127
