"""Which service a process is of."""
import os
import re
import shutil

import pytest

from support.build import c_program
from support.node import Node
from support.paths import PYTHON
from support.processes import wait_for
from support.prometheus import Server

# Starts its arguments once the test has put it in a cgroup, and says their PID.
SHELL = ["sh", "-c", 'echo ready; read go; exec 3<&0; "$@" <&3 & echo $! >&2; wait', "sh"]
SUPERVISOR = [PYTHON, "-c", "import subprocess, sys; print('ready', flush=True); input(); "
              "child = subprocess.Popen(sys.argv[1:]); print(child.pid, file=sys.stderr); "
              "sys.stderr.flush(); child.wait()"]


def script(run, **variables):
    return run.target(c_program("script.c"), env={**os.environ, **variables})


@pytest.fixture
def node(run):
    with Node(run, "names") as node:
        yield node


def test_the_variable_then_the_unit_then_the_program(run, node):
    expected = {
        node.place(script(run), "shop.service").pid: "shop",
        node.place(script(run), "worker@3.service").pid: "worker",
        node.place(script(run, OTEL_SERVICE_NAME="a\x1b[2J", TOKEN="hunter2"),
                   "blog.service").pid: "a\\x1b[2J",
        node.place(script(run, OTEL_SERVICE_NAME=""), "session-1.scope").pid: "script",
    }
    for parent, unit, name in ((SHELL, "wrapped", "wrapped"), (SUPERVISOR, "cron", "script")):
        with (said := run.folder / unit).open("w") as file:
            starter = run.target(*parent, c_program("script.c"), stderr=file)
        assert node.place(starter, f"{unit}.service").ask() == "ready"
        expected[int(wait_for(said.read_text, "its PID"))] = name
    tracer = run.trace("--json", "-p", ",".join(map(str, expected))).stop()
    assert {item["pid"]: item["service"] for item in tracer.totals["processes"]} == expected
    assert "hunter2" not in tracer.out + tracer.err


def test_a_container_that_is_named_late_has_one_series_with_all_its_pauses(run, node):
    link = node.place_in_pod(target := script(run), "shop", "web-5d78c9869d-x2k9p")
    server = Server(run, "-p", target.pid, prefix=node.prefix)
    target.ask("repeat 3 pause young 10 done")
    assert not server.scrape().select("pause_seconds_count", container="app")
    link.touch()
    target.ask("repeat 4 pause young 10 done")
    ((labels, count),) = wait_for(lambda: server.scrape().select("pause_seconds_count"), "names")
    assert count == 7 and labels.items() >= {
        "service": "web", "namespace": "shop", "pod": "web-5d78c9869d-x2k9p"}.items()


def test_pods_under_one_unit_have_a_quota_each(run, node):
    for number in range(8):
        node.place_in_pod(script(run), "shop", f"db-{number}").touch()
    server = Server(run, "--cgroup", node.top.path, "--max-services", 8, prefix=node.prefix)
    assert len(server.scrape().select("processes", service="db", container="app")) == 8


def test_top_json_and_recordings_have_the_names(run, node):
    pods = [("shop", "web-x2k9p"), ("shop", "web-7xq2z"), ("test", "web-w8m4t")]
    targets = [script(run) for _ in pods]
    for target, pod in zip(targets, pods):
        node.place_in_pod(target, *pod).touch()
    scope, recording = ["--cgroup", node.top.path], run.folder / "pods.rec"
    top, filtered, live, record = tracers = [
        run.trace(*command, *scope, prefix=node.prefix)
        for command in (["top"], ["top", "--filter", "test/web"], ["--json"],
                        ["record", "-o", recording])]
    for target in targets:
        target.ask("pause young 10")
    for tracer in tracers:
        tracer.stop()
    assert re.search(r"2 × shop/web +app .*\n +\d+   web-\w{5} +app ", top.out)
    assert "test/web-w8m4t" in filtered.out and "shop" not in filtered.out
    report = run.gcbpf("report", "--json", recording).finish()
    for document in (live.totals, report.lines[-1]):
        assert {(item["service"], item["namespace"], item["pod"], item["container"])
                for item in document["processes"]} == {("web", *pod, "app") for pod in pods}


def test_runc_leaves_nothing_in_the_program_that_it_becomes(run, node):
    runc = shutil.copy(PYTHON, run.folder / "runc")
    target = run.target(runc, "-c", "import os, sys; print('ready', flush=True); input(); "
                        "os.execv(sys.argv[1], sys.argv[1:])", c_program("script.c"))
    node.place(target)
    server = Server(run, "--cgroup", node.top.path)
    assert target.ask() == "ready"
    ((labels, _),) = wait_for(lambda: server.scrape().select("processes"), "the program")
    assert (labels["runtime"], labels["command"]) == ("gcbpf", "script")


@pytest.mark.parametrize("collections", [0, 3])
def test_a_launcher_keeps_a_series_only_if_it_collected(run, node, collections):
    target = run.target(PYTHON, "-c", f"""if 1:
        import gc, os, sys
        gc.disable(); print('ready', flush=True); input()
        for _ in range({collections}): gc.collect()
        os.execv(sys.argv[1], sys.argv[1:])""", c_program("script.c"))
    node.place(target)
    server = Server(run, "--cgroup", node.top.path)
    wait_for(lambda: server.scrape().sum("processes", runtime="cpython"), "the launcher")
    assert target.ask() == "ready"
    wait_for(lambda: not server.scrape().sum("processes", runtime="cpython"), "it to end")
    scrape = server.scrape()
    assert scrape.sum("processes", runtime="gcbpf") == 1
    assert [count for _, count in scrape.select("pause_seconds_count", runtime="cpython")] == (
        [collections] if collections else [])


def test_a_file_that_had_no_runtime_is_traced_once_it_has_one(run, node):
    def start(*command):
        """The shell has no runtime either, and is in the scope before the program is."""
        shell = run.target("sh", "-c", 'echo ready; read go; "$@"; :', "sh", *command)
        assert node.place(shell).ask() == "ready"
        return shell

    program = shutil.copy("/bin/sh", run.folder / "app")
    server = Server(run, "--cgroup", node.top.path)
    for _ in range(3):
        plain = start(program, "-c", "echo ready; read line")
        server.scrape()
        plain.finish()
    shutil.copy(c_program("script.c"), program)
    start(program)
    wait_for(lambda: server.scrape().sum("processes", service="app"), "the new program")
