"""The gate on real runs: it passes the same program again, and fails one that collects double."""
import json
import subprocess

import pytest

from support.build import go_program, java_classes
from support.paths import GCBPF, JDK, PROGRAMS, PYTHON

PAIRS = 20
COMMANDS = {
    "cpython": lambda: [PYTHON, PROGRAMS / "paced/paced.py"],
    "go": lambda: [go_program("paced/paced.go")],
    # With no page to fault in and nothing to promote, the cost is in proportion to the load.
    "hotspot": lambda: [JDK / "bin/java", "-XX:+UseSerialGC", "-Xms64m", "-Xmx64m", "-Xmn48m",
                        "-XX:SurvivorRatio=2", "-XX:+AlwaysPreTouch",
                        "-cp", java_classes("paced/Paced.java"), "Paced"],
}


def record(run, command, load, name):
    path = run.folder / f"{name}.rec"
    target = run.target(*command)
    recorder = run.trace("record", "-p", target.pid, "-o", path)
    assert target.ask(load) == "done"
    recorder.stop()
    target.finish()
    return path


def outcome(before, after):
    done = subprocess.run([GCBPF, "diff", before, after, "--threshold", "10%", "--json"],
                          capture_output=True)
    return json.loads(done.stdout)["outcome"]


@pytest.mark.wide
@pytest.mark.parametrize("runtime", COMMANDS)
def test_twenty_pairs(run, runtime):
    command, same, doubled = COMMANDS[runtime](), [], []
    for pair in range(PAIRS):
        before = record(run, command, 1, f"before{pair}")
        same.append(outcome(before, record(run, command, 1, f"same{pair}")))
        doubled.append(outcome(before, record(run, command, 2, f"doubled{pair}")))
    print(f"{runtime}: {same.count('passed')} passed, {doubled.count('worse')} caught")
    assert same.count("passed") >= PAIRS - 1
    assert doubled == ["worse"] * PAIRS
