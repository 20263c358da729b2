"""Processes whose main thread has exited, which the kernel then no longer knows by their PID."""
import shutil
import subprocess
from pathlib import Path

from support.build import c_program
from support.kernel import is_patched
from support.paths import GCBPF
from support.processes import counts, wait_for


def threads(target):
    return {int(task.name) for task in Path(f"/proc/{target.pid}/task").iterdir()}


def leave(target):
    """Has the thread that answers exit. Returns the one that is left."""
    before = threads(target)
    assert target.ask("leave") == "ready"
    (heir,) = threads(target) - before
    wait_for(lambda: threads(target) == {target.pid, heir} and
             not Path(f"/proc/{target.pid}/maps").read_text(), "the thread to exit")
    return heir


def await_probes(tracer, target):
    def tries():
        return sum(counts(process).get("try", 0)
                   for line in tracer.lines for process in line["processes"])

    seen = len(tracer.lines)
    wait_for(lambda: len(tracer.lines) > seen + 2, "earlier pauses to be shown")
    before = tries()
    wait_for(lambda: target.ask("try") and tries() > before, "the probes to be back")


def test_attaches_after_the_main_thread_has_exited(run):
    target = run.target(c_program("headless.c"))
    heir = leave(target)
    assert "gcbpf.h" in run.gcbpf("list", "-p", target.pid).finish().out
    tracer = run.trace("-p", target.pid, "--json", "--events", "spans,allocs")
    for _ in range(3):
        target.ask()
    process = tracer.stop().process
    assert (process["pid"], counts(process)) == (target.pid, {"worker": 3})
    assert process["rss"] > 0 and process["allocs"]["count"] == 3
    assert not is_patched(heir)


def test_goes_on_as_one_thread_after_another_exits(run):
    target = run.target(c_program("headless.c"))
    tracer = run.trace("-p", target.pid, "--json", "-i", 0.02)
    for _ in range(3):
        target.ask()
        leave(target)
        # Removing another link makes the kernel drop the probes that nothing holds.
        run.trace("-p", target.pid).stop()
        await_probes(tracer, target)
    target.ask()
    process = tracer.stop().process
    assert counts(process)["worker"] == 4 and "gcbpf: " not in tracer.err
    keeps_probes = b"ok       quick detach" in subprocess.check_output([GCBPF, "doctor"])
    assert (process["unobserved_ns"] == 0) == keeps_probes


def test_an_exec_gives_it_a_main_thread_again(run):
    target = run.target(c_program("headless.c"))
    leave(target)
    tracer = run.trace("-p", target.pid, "--json", "-i", 0.02)
    target.ask()
    assert target.ask("exec") == "ready"
    await_probes(tracer, target)
    target.ask()
    assert counts(tracer.stop().process)["worker"] == 2


def test_a_wide_scope_finds_it(run, tmp_path):
    private = shutil.copy(c_program("headless.c"), tmp_path / "headless")
    target = run.target(private)
    leave(target)
    tracer = run.trace("--exe", private, "--json")
    target.ask()
    leave(target)
    target.ask()
    assert counts(tracer.stop().process) == {"worker": 2}
