"""A cgroup's limits and its throttling, against what the program felt."""
import time
from pathlib import Path

import pytest

from support.build import c_program
from support.kernel import Cgroup
from support.recordings import only_process


def test_the_throttling_of_an_ancestor_is_recorded(run):
    def cpu_ns():
        return int(Path(f"/proc/{target.pid}/schedstat").read_text().split()[0])

    target = run.target(c_program("script.c"))
    with Cgroup("cpu") as outer, Cgroup("cpu", beneath=outer) as inner:
        outer.limit_cpu(0.05)
        outer.favour()
        inner.add(target.pid)
        recorder = run.trace("record", "-p", target.pid, "-o", run.folder / "gc.rec")
        start_ns, used_ns = time.monotonic_ns(), cpu_ns()
        target.ask("repeat 4 begin gc full spin 300000 end gc done")
        stood_ns = time.monotonic_ns() - start_ns - (cpu_ns() - used_ns)
        recorder.stop()
    process = only_process(run.folder / "gc.rec")
    assert process["cpu_limit"] == 0.05
    assert process["cost"]["throttled_ns"] == pytest.approx(stood_ns, rel=0.3)
    assert "limit of 0.05 CPU" in str(process["findings"])


def test_a_moment_shows_no_throttling_and_no_verdict(run):
    target = run.target(c_program("script.c"))
    with Cgroup("cpu") as group:
        group.add(target.pid)
        tracer = run.trace("-p", target.pid, "--json")
        target.ask("pause full 1000")
        process = tracer.stop().process
    assert "throttled_ns" not in process["cost"]
    assert (process["verdict"], process["findings"]) == ("unknown", [])
    assert process["verdict_text"].startswith("Too short a watch")
