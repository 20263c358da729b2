"""The gate on real runs: it passes the same program again, and fails one that collects double."""
import json
import subprocess

import pytest

from support.build import go_program, java_classes
from support.paths import GCBPF, JDK, PROGRAMS, PYTHON
from support.processes import process_cpu_seconds

PAIRS = 20
ALWAYS_TOLD = 1.62  # the rise that docs/recordings.md promises to tell from noise
COMMANDS = {
    "cpython": lambda: [PYTHON, PROGRAMS / "paced/paced.py"],
    "go": lambda: [go_program("paced/paced.go")],
    # With no page to fault in and nothing to promote, the cost is in proportion to the load.
    "hotspot": lambda: [JDK / "bin/java", "-XX:+UseSerialGC", "-Xms64m", "-Xmx64m", "-Xmn48m",
                        "-XX:SurvivorRatio=2", "-XX:+AlwaysPreTouch",
                        "-cp", java_classes("paced/Paced.java"), "Paced"],
}


def record(run, command, load, name):
    """The recording, and the CPU time that the load took by the kernel's account."""
    path = run.folder / f"{name}.rec"
    target = run.target(*command)
    recorder = run.trace("record", "-p", target.pid, "-o", path)
    started = process_cpu_seconds(target.pid)
    assert target.ask(load) == "done"
    cpu = process_cpu_seconds(target.pid) - started
    recorder.stop()
    target.finish()
    return path, cpu


def outcome(before, after):
    done = subprocess.run([GCBPF, "diff", before, after, "--threshold", "10%", "--json"],
                          capture_output=True)
    return json.loads(done.stdout)["outcome"]


@pytest.mark.wide
@pytest.mark.parametrize("runtime", COMMANDS)
def test_twenty_pairs(run, runtime):
    """A shared host can double its speed between two runs, and twice the load then costs no more.
    So a doubled run counts only if the program's own CPU time rose."""
    command, same, doubled = COMMANDS[runtime](), [], []
    for pair in range(3 * PAIRS):
        if len(doubled) == PAIRS:
            break
        before, cpu = record(run, command, 1, f"before{pair}")
        if pair < PAIRS:
            same.append(outcome(before, record(run, command, 1, f"same{pair}")[0]))
        after, doubled_cpu = record(run, command, 2, f"doubled{pair}")
        if doubled_cpu > ALWAYS_TOLD * cpu:
            doubled.append(outcome(before, after))
    print(f"{runtime}: {same.count('passed')} passed, {doubled.count('worse')} caught")
    assert same.count("passed") >= PAIRS - 1
    assert doubled == ["worse"] * PAIRS
