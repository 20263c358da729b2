"""gcbpf is killed at random moments. The target must not notice, and nothing may remain."""
import contextlib
import random
import time
from pathlib import Path

import pytest

from support.build import go_program, java_classes
from support.injection import repeatedly
from support.kernel import bpf_objects, bpftool, is_patched, keeper_of
from support.paths import JDK, PROGRAMS, PYTHON
from support.processes import wait_for

AT_ONCE = 4
COMMANDS = {
    "hotspot": lambda: [JDK / "bin/java", "-Xmx32m", "-cp", java_classes("checksum/Checksum.java"),
                        "Checksum"],
    "go": lambda: [go_program("checksum/checksum.go")],
    "cpython": lambda: [PYTHON, PROGRAMS / "checksum/checksum.py"],
    "node": lambda: ["node", PROGRAMS / "checksum/checksum.js"],
    "ruby": lambda: ["ruby", PROGRAMS / "checksum/checksum.rb"],
}


def kill(tracer):
    """Returns the BPF objects that it had."""
    objects = set()
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        objects = bpf_objects(tracer.pid)
        objects |= bpf_objects(keeper_of(tracer.pid) or tracer.pid)
    tracer.kill()
    return objects


def await_gone(objects):
    def remaining():
        # bpftool lists an error in place of an object that goes while it is being read.
        listed = {(kind, str(item.get("id"))) for kind in ("map", "prog", "link")
                  for item in bpftool(kind, "show")}
        return {(kind, number) for kind, number in listed
                if number == "None" or (kind, number) in objects}
    wait_for(lambda: not remaining(), "the kernel to free gcbpf's objects")


@pytest.mark.parametrize("kills", [8, pytest.param(200, marks=pytest.mark.wide)])
@pytest.mark.parametrize("runtime", COMMANDS)
def test_the_target_is_unchanged(run, runtime, kills):
    generator, objects, answers = random.Random(kills), set(), []
    target = run.target(*COMMANDS[runtime]())
    expected = target.ask()
    with repeatedly(lambda: answers.append(target.ask())):
        for batch in range(kills // AT_ONCE):
            tracers = [run.gcbpf("-p", target.pid, "--events", "all", *["--explain"] * (i % 2))
                       for i in range(AT_ONCE)]
            # The first dies while it starts, and the others as the second has begun to trace.
            for tracer in tracers:
                time.sleep(generator.uniform(0, 0.08))
                objects |= kill(tracer)
                if tracer is tracers[0]:
                    tracers[1].await_err("Tracing")
            for tracer in tracers:
                tracer.finish(-9)
    assert answers and set(answers) == {expected}
    await_gone(objects)
    wait_for(lambda: not is_patched(target.pid), "the probes to go")
    assert target.ask() == expected


def test_a_command_is_never_left_stopped(run, tmp_path):
    generator = random.Random(1)
    for attempt in range(10):
        done = tmp_path / f"done{attempt}"
        # Nearly all of this loop's time goes in being held. The shell gives gcbpf its own group.
        again = 'if [ $2 = 0 ]; then : >"$1"; else exec sh -c "$0" "$0" "$1" $(($2 - 1)); fi'
        tracer = run.trace("--", "sh", "-c", again, again, done, 200,
                           prefix=("bash", "-c", 'set -m; "$@" & wait -f; sleep 60', "bash"))
        (pid,) = Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text().split()
        time.sleep(generator.uniform(0, 0.05))
        run.target("kill", "-KILL", pid, ready=None).wait()
        wait_for(done.exists, "the command to finish")
