"""`gcbpf record` on real targets, read back with `gcbpf report`."""
import os
import re
import resource
import signal
import subprocess
import sys
import time

import pytest

from conformance import runtime_hotspot as hotspot
from support.build import c_program
from support.paths import ROOT
from support.processes import counts, spans, wait_for
from support.recordings import events, gcbpf, only_process, read_messages, report, schema

WORK = ("repeat 30 begin gc young stopped begin phase mark begin phase roots spin 1000 end phase "
        "end phase alloc 100 object Node 24 count freed 3 heap 9000 1000 end gc done "
        "memory arena 500 thread name marker begin cycle old begin concurrent trace spin 2000 "
        "end concurrent begin stall assist spin 2000 end stall end cycle done end pause")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gc.rec"


@pytest.fixture
def script(run):
    return run.target(c_program("script.c"))


def without_times(value):
    """Two tracers read the clock at different moments."""
    if isinstance(value, list):
        return sorted((without_times(item) for item in value), key=repr)
    if not isinstance(value, dict):
        return value
    return {key: "a time" if key.endswith(("_ns", "_share", "_per_second", "buckets", "rss"))
            else without_times(item) for key, item in value.items()}


@pytest.mark.timed
def test_report_gives_the_figures_of_the_live_view(run, script, path):
    live = run.trace("-p", script.pid, "--json")
    recorder = run.trace("record", "-p", script.pid, "-o", path)
    script.ask(WORK)
    script.finish()
    recorder.finish()
    seen, replayed = live.finish().process, only_process(path)
    assert counts(replayed)["young/mark/roots"] == 30
    assert {"types", "memory", "allocs", "heap", "counts"} < set(seen)
    # Each tracer draws its own sample of triggers, and findings put times into words.
    assert replayed["triggers"] and seen.pop("triggers")
    seen = {key: value for key, value in seen.items() if key not in ("findings", "verdict")}
    assert without_times({key: replayed[key] for key in seen}) == without_times(seen)
    assert replayed["pauses"]["p50_ns"] == pytest.approx(seen["pauses"]["p50_ns"], rel=0.05)
    assert "Recorded" in recorder.err and "lost 0" in recorder.err


@pytest.mark.timed
def test_the_events_add_up_to_the_kernels_own_sums(run, path):
    program = c_program(ROOT / "probes/examples/concurrent.c")
    run.gcbpf("record", "--explain", "-o", path, "--", program, "-n", 1_000_000).finish()
    whole, from_events = only_process(path), only_process(path, "--from", "1970-01-02T00:00")
    for key in ("cycles_by_name", "counts", "allocs"):
        assert from_events[key] == whole[key], key
    assert whole["pauses"]["count"] >= 2 * whole["cycles"] > 0
    for kind in ("pause", "concurrent"):
        tree = spans(whole, kind).values()
        assert sum(span["self_ns"] for span in tree) == sum(
            span["sum_ns"] for span in tree if len(span["path"]) == 1)
    listed = events(path)
    assert [event["time_to_safepoint_ns"] for event in listed if event["kind"] == "pause"] == [
        event["duration_ns"] for event in listed if event["name"] == "time to safepoint"]


def test_events_have_thread_names_and_clock_time(run, script, path):
    recorder = run.trace("record", "-p", script.pid, "-o", path)
    before = time.time_ns()
    script.ask("thread name sweeper begin concurrent sweep end concurrent done pause young 10")
    after = time.time_ns()
    recorder.stop()
    sweep, young = events(path)
    assert (sweep["kind"], sweep["thread"], young["thread"]) == ("concurrent", "sweeper", "script")
    assert before - 10**7 < sweep["start_unix_ns"] < young["start_unix_ns"] < after + 10**7


def test_explain_keeps_the_split_and_the_switches(run, path):
    run.gcbpf("record", "--explain", "-o", path, "--", c_program("script.c"),
              *"begin pause nap sleep 30000 end pause".split()).finish()
    *switches, pause = events(path)
    assert pause["explain"]["blocked_ns"] >= 29e6
    assert any(switch["kind"] == "off_cpu" and switch["duration_ns"] >= 29e6 and
               switch["start_unix_ns"] >= pause["start_unix_ns"] for switch in switches)


def test_values_come_back_and_chunks_only_when_asked_for(run, path):
    program = c_program("every_macro.c")
    live = run.gcbpf("--json", "--", program).finish().process
    plain = run.gcbpf("record", "-o", path, "--", program).finish()
    assert only_process(path, "--from", 0)["values"] == only_process(path)["values"]
    assert only_process(path)["values"] == live["values"]
    assert "traps" not in plain.err
    assert not [event for event in events(path) if event["kind"] == "memory"]

    costly = run.gcbpf("record", "--force", "--events", "all", "-o", path, "--", program).finish()
    chunks = [event for event in events(path) if event["name"].endswith("Chunk")]
    assert "traps" in costly.err
    assert [(chunk["name"], chunk["bytes"], chunk["state"]) for chunk in chunks] == [
        ("NewChunk", 1, "unmarked"), ("ReusedChunk", 2, "unmarked"), ("MarkedChunk", 3, "marked"),
        ("SweptChunk", 4, "unmarked"), ("FreedChunk", 5, "unmarked")]
    assert len({chunk["address"] for chunk in chunks}) == 1 and int(chunks[0]["address"], 16)
    assert only_process(path)["chunks"] == live["chunks"]


def test_a_brief_process_is_placed_where_it_ran(run, path):
    """Its one event comes first, so only the file can say when it ended."""
    tracer = run.gcbpf("record", "-o", path, "--", "sh", "-c", 'sleep 0.1; "$0"; sleep 0.1',
                       c_program("script.c"), stdin=subprocess.PIPE)
    tracer.await_err("Attached")
    tracer.communicate(b"pause young 1 alloc 8 sleep 100000\n")
    (pause,), (whole,) = events(path), report(path)["recordings"]
    after = only_process(path, "--from", f"{pause['start_unix_ns'] - whole['start_unix_ns']}ns")
    assert after["pauses"]["count"] == 1 and after["observed_ns"] >= 10**8


@pytest.mark.parametrize("collector, has_rates", [
    ("Z", False), ("Shenandoah", False), ("G1", True)])
@pytest.mark.timed
def test_rates_from_heap_sizes_are_right_or_absent(run, path, collector, has_rates):
    java = run.target(*hotspot.java(17, run.folder, f"-XX:+Use{collector}GC"))
    recorder = run.trace("record", "-p", java.pid, "-o", path)
    java.ask(30)
    recorder.stop()
    process = only_process(path)
    assert process["heap"].get("reclaimed_is_lower_bound", False) != has_rates
    for key in ("allocated_bytes_per_second", "reclaimed_bytes_per_second"):
        assert (key in process) == has_rates
    if has_rates:
        # Thirty rounds of 400,000 arrays, of which the program keeps under 1%.
        for key in ("allocated_bytes_per_second", "reclaimed_bytes_per_second"):
            assert process[key] * process["observed_ns"] / 1e9 == pytest.approx(
                30 * 400_000 * 128, rel=0.05)


def test_a_few_full_pauses_give_a_concurrent_collector_no_rates(run, path):
    run.gcbpf("record", "-o", path, "--", c_program("script.c"), *(
        "repeat 2 begin gc full heap 900 100 end gc repeat 5 begin cycle c begin concurrent mark "
        "end concurrent heap 500 490 end cycle done done").split()).finish()
    assert not [key for key in only_process(path) if key.endswith("per_second")]


def test_the_listing_folds_repeats(run, path):
    run.gcbpf("record", "--events", "all", "-o", path, "--", c_program("script.c"),
              *"repeat 4096 alloc 16 done pause young 1 alloc 8".split()).finish()
    _, folded, pause, single = gcbpf("report", "--events", path).stdout.splitlines()
    assert folded.endswith("Alloc x 4,096  64 kB")
    assert pause.endswith("young") and single.endswith("Alloc  8 B")
    assert len(gcbpf("report", "--unfolded", path).stdout.splitlines()) == 1 + 4098


@pytest.mark.timed
def test_the_documented_program_reads_the_file(run, path):
    run.gcbpf("record", "-o", path, "--", c_program("script.c"),
              *"repeat 20000 begin gc young begin phase mark spin 20 end phase end gc done".split()
              ).finish()
    header, *blocks = read_messages(path)
    assert (header.magic, header.version, header.host) == ("gcbpf recording", 1, os.uname()[1])
    assert len(blocks) > 2 and blocks[-1].is_last
    assert path.stat().st_size <= 10 * 40000
    program = (ROOT / "docs/recordings.md").read_text().split("```python")[1].split("```")[0]
    lengths = subprocess.check_output([sys.executable, "-B", "-c", program, path],
                                      cwd=os.path.dirname(schema().__file__)).split()
    assert (len(lengths), sum(map(int, lengths))) == (20000, only_process(path)["pauses"]["sum_ns"])


def test_a_killed_recorder_leaves_a_file_that_opens(run, script, path):
    recorder = run.trace("record", "-p", script.pid, "-o", path, "-i", 60)
    script.ask("repeat 25 pause young 100 done")
    wait_for(lambda: len(events(path)) == 25, "the events to reach the file")
    recorder.kill()
    recorder.wait()
    assert report(path)["incomplete"] and counts(only_process(path)) == {"young": 25}
    text = gcbpf("report", path)
    assert "incomplete" in text.stdout and "incomplete" in text.stderr


def test_a_write_that_fails_ends_with_a_file_that_opens(run, script, path):
    recorder = run.trace("record", "-p", script.pid, "-o", path)
    script.ask("repeat 10 pause early 100 done")
    wait_for(lambda: len(events(path)) == 10, "the events to reach the file")
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (4096, 4096))
    script.ask("repeat 50000 pause late 0 done")
    assert "cannot write" in recorder.finish(status=1).err
    assert report(path)["incomplete"] and counts(only_process(path))["early"] == 10


def test_a_full_disk_is_an_error(run, script):
    recorder = run.gcbpf("record", "-p", script.pid, "-o", "/dev/full")
    assert "No space left" in recorder.finish(status=1).err


def test_lost_events_are_counted_and_the_totals_still_hold(run, script, path):
    recorder = run.trace("record", "-p", script.pid, "-o", path)
    recorder.send_signal(signal.SIGSTOP)
    script.ask("repeat 400000 pause young 0 done")
    recorder.send_signal(signal.SIGCONT)
    recorder.stop()
    result = report(path)
    assert result["lost"] > 0
    assert result["lost"] + result["recordings"][0]["events"] == 400000
    assert counts(result["processes"][0]) == {"young": 400000}
    assert "events were lost" in gcbpf("report", path).stdout


def test_a_file_is_not_overwritten_unasked(run, script, path):
    path.write_text("precious")
    assert "--force" in gcbpf("record", "-p", script.pid, "-o", path, status=1).stderr
    gcbpf("record", "--force", "-o", path, "--", "/no/such/program", status=1)
    assert path.read_text() == "precious"
    gcbpf("record", "--force", "-p", script.pid, "-d", "0.1", "-o", path)
    assert "looks like a recording" in gcbpf("report", path, "-o", path, status=1).stderr
    assert only_process(path)["pid"] == script.pid


def test_under_sudo_the_file_is_the_users(script, path):
    gcbpf("record", "-p", script.pid, "-d", "0.1", "-o", path,
          env={**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"})
    assert (path.stat().st_uid, path.stat().st_gid) == (65534, 65534)


def test_it_shows_its_progress_only_on_a_terminal(run, script, path):
    words = ("record", "-p", script.pid, "-i", "0.1", "-o")
    plain = run.trace(*words, path)
    shown = run.trace(*words, path.with_name("shown.rec"), progress=True)
    script.ask("repeat 1500 pause young 0 done")
    shown.await_err("1,500 events")
    assert "written · 0 lost" in shown.stop().err
    assert [line.split()[0] for line in plain.stop().err.splitlines()] == ["Tracing", "Recorded"]


@pytest.mark.timed
def test_the_flight_recorder_writes_after_a_long_pause_and_on_a_signal(run, script, path):
    recorder = run.trace("record", "-p", script.pid, "-o", path, "-i", "0.1", "--last", "1s",
                         "--trigger", "500ms")
    script.ask("begin stall ancient end stall sleep 2000000")
    assert not events(path)
    script.ask("begin pause spike sleep 500000 begin phase late end phase end pause")
    recorder.await_err("after a pause")
    assert [event["name"] for event in events(path)] == ["late", "spike"]
    assert "incomplete" not in report(path) and report(path)["recordings"][0]["excerpt"]

    script.ask("begin stall recent end stall")
    recorder.send_signal(signal.SIGUSR1)
    recorder.await_err("on SIGUSR1.")
    assert [event["name"] for event in events(path.with_name("gc.2.rec"))] == ["recent"]
    recorder.stop()
    assert len(list(path.parent.glob("*.rec"))) == 2


def test_a_dump_that_fails_is_written_again(run, path):
    recorder = run.trace("record", "-o", path, "--last", "60s", "--", c_program("script.c"),
                         stdin=subprocess.PIPE, bufsize=0, progress=True)
    recorder.stdin.write(b"repeat 50000 pause young 0 done\n")
    recorder.await_err("50,000 events")
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    recorder.send_signal(signal.SIGUSR1)
    recorder.await_err("cannot write")
    assert report(path)["incomplete"]
    resource.prlimit(recorder.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    recorder.send_signal(signal.SIGUSR1)
    recorder.await_err("on SIGUSR1.")
    recorder.stdin.close()
    recorder.finish(status=1)
    assert list(path.parent.glob("*.rec")) == [path] and "incomplete" not in report(path)
    assert counts(only_process(path)) == {"young": 50_000}


@pytest.mark.parametrize("retry", ["after a pause", "at the end"])
def test_a_dump_that_cannot_be_opened_is_not_used_up(run, script, tmp_path, retry):
    folder, away = tmp_path / "dumps", tmp_path / "away"
    folder.mkdir()
    recorder = run.trace("record", "-p", script.pid, "-o", folder / "gc.rec", "--trigger", "1ms",
                         "--dumps", 2)
    script.ask("pause first 2000")
    recorder.await_err("Wrote")
    folder.rename(away)
    script.ask("pause second 2000")
    recorder.await_err("still in memory")
    away.rename(folder)
    if retry == "after a pause":
        script.ask("pause third 2000")
    assert re.search(rf"gc\.2\.rec \(.*\) {retry}", recorder.stop(status=1).err)
    assert events(folder / "gc.2.rec")[0]["name"] == "second"


@pytest.mark.timed
def test_the_flight_recorder_keeps_within_its_memory(run, path):
    run.gcbpf("record", "--memory", 1, "-o", path, "--", c_program("script.c"),
              *"repeat 150000 begin gc young# end gc count n 1 done".split(),
              *"repeat 400000 pause young 0 done repeat 3 begin stall last end stall done".split()
              ).finish()
    assert 2**19 < path.stat().st_size <= 2**20 + 1000
    assert read_messages(path)[1].sequence > 0
    assert sum(counts(only_process(path), "stall").values()) == 3


@pytest.mark.parametrize("arguments", [
    [], ["-o", "x", "--trigger", "100"], ["-o", "x", "--memory", "lots"],
    ["-o", "-", "--last", "5"]])
def test_wrong_usage_gets_one_line(script, arguments):
    assert len(gcbpf("record", "-p", script.pid, *arguments, status=2).stderr.splitlines()) == 1
