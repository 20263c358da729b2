"""A pause that lasts and has not ended is a finding, in every runtime and every output."""
import os
import time

import pytest

from findings.harness import kinds
from support import injection
from support.build import c_program
from support.paths import PROGRAMS, PYTHON
from support.processes import wait_for
from support.prometheus import Server
from support.recordings import gcbpf, only_process

SECOND = 10**9


class Header:
    """Its begin does not trap, since it follows others closely."""
    name, flags = "full", ()
    begin, end = "repeat 20 pause young 10 done begin gc full", "end gc"

    def __init__(self, run):
        self.target = run.target(c_program("script.c", *self.flags))

    def hang(self):
        self.target.ask(self.begin)

    def release(self):
        self.target.ask(self.end)


class PlainHeader(Header):
    flags = ("-DGCBPF_NO_CLOCK",)


class KeyedHeader(Header):
    begin, end = "begin_for pause 8 full", "end_for pause 8"


class CPython:
    name = "generation 2"
    source = """if True:
        import gc
        class Waiter:
            def __del__(self):
                input()
        gc.disable()
        while True:
            print("ready", flush=True)
            waiter = Waiter()
            waiter.cycle = waiter
            del waiter
            input()
            gc.collect()"""

    def __init__(self, run):
        self.target = run.target(PYTHON, "-c", self.source)

    def hang(self):
        self.target.say()

    def release(self):
        self.target.ask()


class HotSpot:
    """It writes its log within a pause."""
    name, program = "full", injection.Java

    def __init__(self, run):
        self.log = injection.Pipe(run.folder / "log")
        self.target = self.program(run, log=run.folder / "log").target

    def hang(self):
        self.log.fill()
        self.target.say()

    def release(self):
        self.log.empty()
        self.target.hear()


class Go(HotSpot):
    name, program = "sweep termination", injection.Go


def await_open_pause(tracer):
    return wait_for(lambda: [process for line in tracer.lines[-1:] for process in line["processes"]
                             if "open_pause" in process], "the open pause")[0]


def hang_for_a_second(run, victim):
    witness = run.trace("-p", victim.target.pid, "-i", "0.1", "--json")
    victim.hang()
    await_open_pause(witness)
    witness.stop()


@pytest.mark.parametrize("kind", [Header, PlainHeader, KeyedHeader, CPython, HotSpot, Go])
def test_it_shows_until_it_ends(run, kind):
    victim = kind(run)
    tracer = run.trace("-p", victim.target.pid, "-i", "0.1", "--json")
    started = time.monotonic()
    victim.hang()
    hung = await_open_pause(tracer)
    assert SECOND <= hung["open_pause"]["duration_ns"] <= (time.monotonic() - started) * SECOND
    assert hung["open_pause"]["name"] == kind.name and kinds(hung)[0] == "open_pause"
    victim.release()
    process = tracer.stop().process
    assert "open_pause" not in process and "open_pause" not in kinds(process)
    assert process["pauses"]["max_ns"] >= hung["open_pause"]["duration_ns"]
    assert process["unmatched"] == 0


@pytest.mark.parametrize("kind", [Header, CPython, HotSpot])
def test_a_process_that_is_killed_in_it(run, kind):
    victim = kind(run)
    tracer = run.trace("-p", victim.target.pid, "-i", "600", "--json")
    recorder = run.trace("record", "-p", victim.target.pid, "-o", run.folder / "gc.rec")
    started = time.monotonic()
    hang_for_a_second(run, victim)
    victim.target.kill()
    victim.target.wait()
    lasted_ns = (time.monotonic() - started) * SECOND
    recorder.finish()
    for process in (tracer.finish().process, only_process(run.folder / "gc.rec")):
        assert SECOND <= process["open_pause"]["duration_ns"] <= lasted_ns
        assert process["open_pause"]["name"] == kind.name and kinds(process)[0] == "open_pause"
    assert f"s into a pause: {kind.name}." in gcbpf("report", run.folder / "gc.rec").stdout
    assert "lack a pause" in gcbpf("report", run.folder / "gc.rec", "--budget", "paused=100%",
                                   status=4).stdout


@pytest.mark.timed
def test_a_process_whose_main_thread_is_slow_to_die(run):
    """A busy program keeps that thread from its CPU, so the one in the pause goes first."""
    victim = HotSpot(run)
    tracer = run.trace("-p", victim.target.pid, "-i", "0.1", "--json")
    victim.hang()
    await_open_pause(tracer)
    cpu = {max(os.sched_getaffinity(0))}
    hog = run.target(PYTHON, "-c", "print('ready', flush=True)\nwhile True: pass")
    for pid in hog.pid, victim.target.pid:
        os.sched_setaffinity(pid, cpu)
    for thread in os.listdir(f"/proc/{victim.target.pid}/task"):
        if int(thread) != victim.target.pid:
            os.sched_setscheduler(int(thread), os.SCHED_FIFO, os.sched_param(2))
    os.sched_setscheduler(tracer.pid, os.SCHED_FIFO, os.sched_param(2))
    os.sched_setscheduler(hog.pid, os.SCHED_FIFO, os.sched_param(1))
    victim.target.kill()
    time.sleep(0.4)
    hog.kill()
    assert tracer.finish().process["open_pause"]["name"] == victim.name


@pytest.mark.parametrize("kind", [CPython, HotSpot])
def test_one_that_began_before_the_tracer_came(run, kind):
    victim = kind(run)
    hang_for_a_second(run, victim)
    tracer = run.trace("-p", victim.target.pid, "-i", "0.1", "--json")
    assert kinds(await_open_pause(tracer))[0] == "open_pause"
    victim.release()
    assert "open_pause" not in tracer.stop().process


def test_the_other_outputs(run):
    victim = Header(run)
    pids = f"{victim.target.pid},{run.target(c_program('script.c')).pid}"
    server = Server(run, "-p", pids, "-i", 0.2)
    view, top, log = (run.trace(*command, "-p", pids) for command in ((), ("top",), ("log",)))
    victim.hang()
    wait_for(lambda: server.scrape().sum("finding", kind="open_pause") == 1, "the gauge")
    for tracer in (view, top):
        totals = " ".join(tracer.stop().out.partition("Totals")[2].split())
        assert f"PID {victim.target.pid} has been in one pause for" in totals
        assert "not the problem" not in totals
    assert "with the pause that has not ended" in view.out.partition("Totals")[2]
    assert "which did not end" in log.stop().err


@pytest.mark.parametrize("kind", [Header, PlainHeader])
def test_a_thread_that_has_exited_in_a_pause_holds_nothing_up(run, kind):
    target = kind(run).target
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("thread begin pause young done")
    time.sleep(1.5)
    process = tracer.stop().process
    assert "open_pause" not in process and process["unmatched"] == 1


def test_a_program_that_is_always_collecting_is_not_in_one_pause(run):
    target = run.target(PYTHON, PROGRAMS / "finalizers.py")
    target.say("100000 20")
    process = run.gcbpf("-p", target.pid, "-d", 1.5, "-i", 600, "--json").finish().process
    assert process["pauses"]["count"] and "open_pause" not in process
