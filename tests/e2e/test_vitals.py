"""What is told of any process, against the kernel's own account: its name, CPU and memory."""
import os
import re
import signal
from pathlib import Path

import pytest

from support.build import c_program
from support.kernel import Cgroup
from support.paths import PYTHON
from support.processes import counts

MEGABYTE = 1 << 20
MASTER = """
import gc, os, sys
gc.disable()
for _ in range(2):
    if not os.fork():
        os.write(1, b"ready\\n")
        os.read(0, 1)
        for _ in range(5):
            gc.collect(1)
        os._exit(0)
os.wait(), os.wait()
os._exit(0)
"""


def test_a_masters_workers_are_covered_and_share_its_name(run, tmp_path):
    (tmp_path / "shop.py").write_text(MASTER)
    wrapper = run.target("sh", "-c", '"$@"; :', "sh", PYTHON, "-u", tmp_path / "shop.py", "hunter2")
    assert wrapper.hear() == "ready"
    tracer = run.trace("-p", wrapper.pid, "--json")
    recorder = run.trace("record", "-p", wrapper.pid, "-o", tmp_path / "gc.rec")
    wrapper.finish()
    processes = tracer.finish().totals["processes"]
    assert sorted(map(counts, processes), key=len) == [{}, *[{"generation 1": 5}] * 2]
    assert {process["service"] for process in processes} == {"shop.py"}
    assert "waiting" not in tracer.err
    recorder.finish()
    report = run.gcbpf("report", tmp_path / "gc.rec", "--json")
    assert "shop.py" in report.finish().out
    assert "hunter2" not in tracer.out + tracer.err + report.out


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


@pytest.mark.parametrize("exits", [False, True])
def test_the_process_cpu_is_the_kernels(run, exits):
    target = run.target(c_program("script.c"))
    target.ask("spin 50000")
    tracer, before = run.trace("-p", target.pid, "--json"), cpu_ns(target.pid)
    target.ask("spin 200000 sleep 100000 pause p 0")
    if exits:
        target.stdin.close()
        os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    used = cpu_ns(target.pid) - before
    cost = (tracer.finish() if exits else tracer.stop()).process["cost"]
    assert cost["process_cpu_ns"] == pytest.approx(used, rel=0.05, abs=2e6)


def test_rss_the_cgroups_limit_and_a_kill_for_memory(run):
    grows = ("print('ready', flush=True); kept = []\n"
             "while True: kept.append(b'.' * (int(input()) << 20)); print(flush=True)")
    with Cgroup("memory") as outer, Cgroup("memory", beneath=outer) as inner:
        outer.set("memory.limit_in_bytes", 96 * MEGABYTE, "memory.max", 96 * MEGABYTE)
        starved, killed = (run.target(PYTHON, "-c", grows) for _ in range(2))
        inner.add(starved.pid)
        starved.ask(40)
        process = run.trace("-p", starved.pid, "--json").stop().process
        status = Path(f"/proc/{starved.pid}/status").read_text()
        assert process["rss"] == pytest.approx(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) << 10,
                                               abs=MEGABYTE)
        assert process["memory_limit"] == 96 * MEGABYTE
        tracer = run.trace("-p", f"{starved.pid},{killed.pid}", "--json")
        starved.say(1 << 10)
        killed.kill()
        assert starved.wait() == -signal.SIGKILL
        assert {process["pid"]: process.get("oom_killed", False)
                for process in tracer.finish().totals["processes"]} == {
            starved.pid: True, killed.pid: False}
