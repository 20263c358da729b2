"""The words of --explain credit nobody with more than their part, by the kernel's own accounts."""
import contextlib
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from support.build import c_program
from support.recordings import gcbpf, only_process

CPU = max(os.sched_getaffinity(0))


@contextlib.contextmanager
def recording(run, pid, **options):
    """Afterwards, what it yields has the process's explanation and the report on one line."""
    path, result = run.folder / "gc.rec", {}
    recorder = run.trace("record", "-p", pid, "--explain", "-o", path, **options)
    yield result
    recorder.finish()
    result.update(only_process(path)["explain"],
                  text=" ".join(gcbpf("report", path).stdout.split()))


@contextlib.contextmanager
def holding_the_cpu():
    """The real-time programs that are woken meanwhile run afterwards, in order of priority."""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {CPU})
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(9))
    try:
        yield
    finally:
        os.sched_setaffinity(0, cpus)
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def real_time(run, name, priority, enter):
    """`proc` is its folder in /proc, and `inner_pid` its number in its own namespace."""
    (run.folder / str(priority)).mkdir()
    program = shutil.copy(c_program("script.c"), run.folder / str(priority) / name)
    target = run.target(*enter, "taskset", "-c", CPU, "chrt", "-f", priority, program)
    target.proc = Path(f"/proc/{child(target.pid) if enter else target.pid}")
    target.inner_pid = int(re.search(r"NSpid:.*\t(\d+)", (target.proc / "status").read_text())[1])
    return target


def waited_ns(target):
    return int((target.proc / "schedstat").read_text().split()[1])


def crowded_pause(run, names, enter=()):
    """A pause waits while one program runs for 180 ms, in three slices, and another for 120.
    Returns the explanation, the first one's PID, and each one's percentage of the wait."""
    victim, first, second, interrupter = (
        real_time(run, name, priority, enter)
        for name, priority in zip(("victim", *names, "interrupter"), (1, 3, 2, 4)))
    with recording(run, victim.inner_pid, prefix=enter) as explain:
        victim.ask("begin pause crowded")
        before = [waited_ns(target) for target in (first, second, victim)]
        with holding_the_cpu():
            interrupter.say("sleep 60000 spin 50 sleep 60000 spin 50")
            first.say("spin 180000")
            second.say("spin 120000")
            victim.say("end pause")
        victim.hear()
        # Each waited for as long as those before it had the CPU.
        waits = [waited_ns(target) - ns for target, ns in zip((first, second, victim), before)]
        shares = [100 * (later - earlier) / waits[-1] for earlier, later in zip(waits, waits[1:])]
        victim.finish()
    return explain, first.inner_pid, shares


@pytest.mark.parametrize("where", ["host", "namespace"])
def test_a_competitor_has_its_share_and_pid(run, where):
    enter = ()
    if where == "namespace":
        init = run.target("unshare", "-pf", "--kill-child", "--mount-proc", c_program("script.c"))
        enter = "nsenter", "-p", "-m", "-t", child(init.pid)
    explain, pid, (share, _) = crowded_pause(run, ("first", "second"), enter)
    said = re.findall(r"waiting for a CPU \((\d+)% taken by first, PID (\d+)\)", explain["text"])
    assert said, explain["text"]
    for said_share, said_pid in said:
        assert (int(said_share), int(said_pid)) == (pytest.approx(share, abs=3), pid)
    assert explain["displaced_by_pids"]["first"] == {
        "pid": pid, "ns": explain["displaced_by"]["first"]}


def test_processes_of_one_name_are_not_credited_to_one_pid(run):
    explain, pid, shares = crowded_pause(run, ("twin", "twin"))
    said = re.search(rf"\((\d+)% taken by several twin processes, such as PID {pid}\)",
                     explain["text"])
    assert said and int(said[1]) == pytest.approx(sum(shares), abs=3), explain["text"]
    assert 100 * explain["displaced_by_pids"]["twin"]["ns"] / explain["waiting_ns"] == (
        pytest.approx(shares[0], abs=3))


def test_a_system_call_has_its_share(run):
    target = run.target(c_program("script.c"))
    with recording(run, target.pid) as explain:
        target.ask("begin pause blocked sleep 300000")
        time.sleep(0.1)  # while it blocks in read()
        target.ask("end pause")
        target.finish()
    call, ns = max(explain["syscalls"].items(), key=lambda item: item[1])
    assert explain["syscalls"].keys() >= {"clock_nanosleep", "read"}
    share = 100 * ns / explain["blocked_by"]["syscall"]
    assert f"blocked in system calls ({share:.0f}% in {call}())" in explain["text"]
    assert f"blocked in {call}()" not in explain["text"]


def test_a_block_in_a_minor_fault_is_not_called_major(run):
    target = run.target(c_program("minor_faults.c"))
    with recording(run, target.pid) as explain:
        assert target.ask() == "0", "the pause had major faults"
    assert explain["blocked_by"]["fault"] > 0 < explain["minor_faults"]
    assert "major page faults" not in explain["text"]
    assert "blocked in minor page faults or other traps" in explain["text"]
    assert explain["major_faults"] == explain["fault_io_ns"] == 0
