"""--explain, proved by injecting each cause. The delay is what a control run does not take."""
import contextlib
import os
import re
import tempfile
from pathlib import Path

import pytest

from findings.harness import kinds
from support import injection
from support.build import c_program
from support.examples import example
from support.injection import Go, Java, MarkSweep, ParallelJava
from support.kernel import bpf_objects, bpftool
from support.processes import spans

PARTS = ("running_ns", "waiting_ns", "throttled_ns", "blocked_ns")
ONE_CPU = ("taskset", "-c", min(os.sched_getaffinity(0)))
# A run in which another program really took the CPU would be no control.
REAL_TIME = ("chrt", "--rr", 1)
each_victim = pytest.mark.parametrize("victim", [MarkSweep, Java, Go])
with_workers_too = pytest.mark.parametrize("victim", [MarkSweep, Java, ParallelJava, Go])


def on_disk():
    return tempfile.TemporaryDirectory(dir="/var/tmp")


def explained(run, victim, cause=contextlib.nullcontext()):
    tracer = run.trace("-p", victim.target.pid, "--explain", "--json")
    with cause:
        victim.work()
    process = tracer.stop().process
    longest = [(pause["duration_ns"], pause["explain"]) for pause in process["longest"]]
    for whole, explain in [(process["pauses"]["sum_ns"], process["explain"]), *longest]:
        assert sum(explain[part] for part in PARTS) == pytest.approx(whole, rel=0.02)
    return process


def assert_delay_is(part_ns, injected, control):
    """The same work can take twice as long from one run to the next, and that counts as delay too.
    So each injection is sized to add ten times the control's pauses, or more."""
    delay_ns = injected["pauses"]["sum_ns"] - control["pauses"]["sum_ns"]
    assert delay_ns > control["pauses"]["sum_ns"], "the injection had little effect"
    assert part_ns >= 0.9 * delay_ns, injected["explain"]


@each_victim  # four workers are not healthy on a machine with fewer CPUs
def test_a_control_run_blames_nothing(run, victim):
    victim = victim(run, prefix=REAL_TIME)
    if isinstance(victim, Go):
        victim.line, victim.lines = "", 100
    explain = explained(run, victim)["explain"]
    assert explain.get("verdict") == "The pauses are the collector's own work.", str(explain)
    assert explain["throttled_ns"] == 0


@with_workers_too
def test_a_cpu_limit(run, victim):
    control, victim = explained(run, victim(run)), victim(run)
    process = explained(run, victim, injection.cpu_limit(victim.target.pid, 0.05))
    assert_delay_is(process["explain"]["throttled_ns"], process, control)
    assert re.fullmatch(r"\d+% of pause time was CPU throttling: the limit is 0.05 CPU and the "
                        r"collector ran \d+ threads?\.", process["explain"]["verdict"])


@with_workers_too
def test_competitors_on_the_same_core(run, victim):
    control, victim = explained(run, victim(run, prefix=ONE_CPU)), victim(run, prefix=ONE_CPU)
    process = explained(run, victim, injection.competitors(run, ONE_CPU))
    assert_delay_is(process["explain"]["waiting_ns"], process, control)
    assert re.search(r"waiting for a CPU \(\d+% taken by several sha1sum processes",
                     process["explain"]["verdict"])
    assert process["explain"]["context_switches"] > 0
    assert "cpu_contention" in kinds(process)


@each_victim
def test_a_log_on_a_full_pipe(run, victim, tmp_path):
    pipe = injection.Pipe(tmp_path / "log")
    control, victim = victim(run), victim(run, log=tmp_path / "log")
    control.lines = victim.lines = 2  # only the first write blocks
    control = explained(run, control)
    process = explained(run, victim, pipe.full(0.5 + 20 * control["pauses"]["sum_ns"] / 1e9))
    assert_delay_is(process["explain"]["syscalls"]["write"], process, control)
    assert process["explain"]["verdict"].endswith("blocked in write().")
    assert any("pipe_write" in frame for frame in process["longest"][0]["explain"]["stack"])


@each_victim
def test_evicted_pages(run, victim):
    with on_disk() as one, on_disk() as two:
        control = explained(run, victim(run, folder=Path(one)))
        victim = victim(run, folder=Path(two))
        process = explained(run, victim, injection.evictions(victim.target.pid, Path(two)))
    assert_delay_is(process["explain"]["fault_io_ns"], process, control)
    assert process["explain"]["fault_io_ns"] <= process["explain"]["blocked_by"]["fault"]
    assert re.search("in page faults.* on disk I/O or swap", process["explain"]["verdict"])
    assert process["explain"]["major_faults"] > 0
    assert "paging" in kinds(process) and "paging" not in kinds(control)


@with_workers_too
def test_stop_signals(run, victim):
    control, victim = victim(run), victim(run)
    control.lines = victim.lines = victim.lines + 3  # for the signals to land in some pause
    control = explained(run, control)
    process = explained(run, victim, injection.stop_signals(victim.target.pid))
    assert_delay_is(process["explain"]["blocked_by"]["signal"], process, control)
    assert "stopped by a signal" in process["explain"]["verdict"]
    assert "stopped" in kinds(process) and "stopped" not in kinds(control)


def test_the_freezer_holds_the_example(run):
    control, victim = MarkSweep(run), MarkSweep(run)
    control = explained(run, control)
    process = explained(run, victim, injection.freezes(victim.target.pid))
    assert_delay_is(process["explain"]["blocked_by"].get("signal", 0), process, control)


@pytest.mark.parametrize("runtime", ["example", "java", "go"])
def test_a_thread_that_is_slow_to_stop(run, runtime):
    if runtime == "example":
        process = run.gcbpf("--explain", "--json", "--", example("concurrent"), "-t", 1,
                            "-n", 1_000_000, "-s", 100).finish().process
    else:
        victim = Go(run) if runtime == "go" else Java(run)
        victim.target.ask("dawdle")
        victim.lines = 4
        process = explained(run, victim)
    stopping_ns = sum(span["sum_ns"] for path, span in spans(process).items()
                      if path.endswith("/time to safepoint"))
    assert process["explain"]["late_threads"]["dawdler"] >= 0.9 * stopping_ns
    assert process["explain"]["blocked_ns"] < 0.1 * stopping_ns
    who = "several threads named" if runtime == "go" else "thread"  # Go's has one for each pause
    assert f'waiting for {who} "dawdler" to reach the safepoint' in process["explain"]["verdict"]


def test_a_bystander_does_not_hide_a_blocked_worker(run):
    target = run.target(c_program("blocked_worker.c"))
    tracer = run.trace("-p", target.pid, "--explain", "--json")
    assert target.ask() == "ok"
    process = tracer.stop().process
    assert process["explain"]["syscalls"]["read"] >= 0.9 * 500e6


def test_cpu_time_of_pauses_and_phases(run):
    target = run.target(c_program("script.c"))
    tracer = run.trace("-p", target.pid, "--explain", "--json")
    before = int(Path(f"/proc/{target.pid}/schedstat").read_text().split()[0])
    target.ask("begin gc g begin phase busy spin 200000 end phase "
               "begin phase idle sleep 200000 end phase end gc")
    used = int(Path(f"/proc/{target.pid}/schedstat").read_text().split()[0]) - before
    tree = spans(tracer.stop().process)
    assert tree["g"]["cpu_ns"] == pytest.approx(used, rel=0.05)
    assert tree["g/busy"]["cpu_ns"] > 50 * tree["g/idle"]["cpu_ns"]
    assert tracer.process["explain"]["syscalls"]["clock_nanosleep"] >= 0.98 * 200e6


def test_a_sleep_just_after_a_wake_up_is_no_wait_for_a_cpu(run):
    target = run.target(*REAL_TIME, c_program("script.c"))  # whose timers have no slack
    tracer = run.trace("-p", target.pid, "--explain", "--json")
    for microseconds in range(50):
        target.ask(f"begin gc g sleep {microseconds % 5} sleep 10000 end gc")
    assert tracer.stop().process["explain"]["syscalls"]["clock_nanosleep"] >= 0.98 * 50 * 10e6


def test_the_view_and_the_log_say_it_in_words(run):
    command = ("--explain", "--", c_program("script.c"), *"begin gc g sleep 50000 end gc".split())
    for tracer in (run.gcbpf(*command), run.gcbpf("log", *command)):
        text = tracer.finish().out + tracer.err
        assert re.search(r"\d+ ms blocked in clock_nanosleep\(\)", text)
        assert re.search(r"kernel stack: .*nanosleep", text)
        assert "of pause time was spent blocked in clock_nanosleep()." in text


def test_only_explain_attaches_to_the_scheduler(run):
    def programs(*options):
        tracer = run.trace("-p", target.pid, *options)
        return {bpftool("prog", "show", "id", number)["name"]
                for kind, number in bpf_objects(tracer.pid) if kind == "prog"}

    target = run.target(c_program("script.c"))
    assert programs("--explain") - programs() == {"on_switch", "on_waking"}
