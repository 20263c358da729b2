"""Every output leads with the cost, and takes stalls as seriously as pauses."""
import re

import pytest

from support.build import c_program
from support.recordings import gcbpf

STALL = "begin stall allocation sleep 250000 end stall"


def test_a_long_stall_is_in_every_output(run, tmp_path):
    script, path = run.target(c_program("script.c")), tmp_path / "gc.rec"
    tracers = [run.trace(*words, "-p", script.pid) for words in (
        ["-i", 60], ["top", "-i", 60], ["log"], ["log", "--min", "200ms", "--json"],
        ["record", "--trigger", "200ms", "-o", path])]
    script.ask(f"repeat 2000 begin stall step end stall done pause young 10 {STALL}")
    tracers[-1].await_err("after a stall")
    script.finish()
    view, top, log, long_only, _ = (tracer.finish() for tracer in tracers)

    for text in (view.out, gcbpf("report", path).stdout):
        assert re.search(rf"script {script.pid} · .*\nstalled \d.* summed over threads", text)
        assert len(text.splitlines()) <= 24 and max(map(len, text.splitlines())) <= 80
    heading, row = (line.split() for line in top.out.splitlines()[1:3])
    assert re.fullmatch(r"[\d.]+%", row[heading.index("STALLED") - len(heading) - 1])
    # A busy machine can hold up a few of the short ones.
    assert "stall: allocation" in log.out and log.out.count("stall: step") < 100
    assert re.search(rf"script {script.pid}: stalled \d", log.err)
    assert [(line["type"], line["tid"]) for line in long_only.lines
            if line["name"] == "allocation"] == [("stall", script.pid)]
    assert all(line["duration_ns"] >= 200e6 for line in long_only.lines)


def test_an_idle_process_does_not_dilute_its_service(run):
    idle, busy = (run.target(c_program("script.c")) for _ in range(2))
    view, top, lines = (run.trace(*words, "-i", 60, "-p", f"{idle.pid},{busy.pid}")
                        for words in ([], ["top"], ["--json"]))
    busy.ask("repeat 4 pause full 50000 done")
    totals = lines.stop().totals
    (worker,) = (process for process in totals["processes"] if process["pid"] == busy.pid)
    cost = worker["cost"]
    assert worker["service"] == "script" and worker["rss"] > 0
    assert cost["paused_share"] == pytest.approx(worker["pauses"]["sum_ns"] / worker["observed_ns"])
    assert 0 < cost["wait"]["p99_ns"] < cost["wait"]["p999_ns"] <= worker["pauses"]["max_ns"]
    assert totals["merged"]["cost"]["paused_share"] == cost["paused_share"]
    assert re.search(rf"script, all 2 processes.*worst: script {busy.pid} .* 1 idle",
                     view.stop().out, re.S)
    assert re.search(rf"2 × script .*\n +{busy.pid}   script .*\n +{idle.pid} ", top.stop().out)
