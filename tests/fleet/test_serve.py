"""What `gcbpf serve` exports, on a program with the probes of gcbpf.h."""
import gzip
import os
import shutil
from pathlib import Path

import pytest

from support.build import c_program
from support.kernel import Cgroup
from support.processes import wait_for
from support.prometheus import PROTOBUF, Server, promtool, request


@pytest.fixture
def served(run):
    target = run.target(c_program("script.c"))
    return target, Server(run, "-p", target.pid)


@pytest.fixture
def program(tmp_path):
    """A copy of the script program that nobody else runs, for --exe."""
    return Path(shutil.copy(c_program("script.c"), tmp_path / "worker"))


def start_as(run, program, name, **options):
    """A process with that command name, which has paused once."""
    os.link(program, program.with_name(name))
    target = run.target(f"./{name}", cwd=program.parent, **options)
    target.ask("pause young 10")
    return target


@pytest.mark.timed
def test_each_scrape_is_fresh_and_exact(served):
    target, server = served
    assert server.scrape().sum("pause_seconds_count") == 0
    own_ns = 0
    for round in range(1, 4):
        own_ns += int(target.ask("repeat 10 pause young 3000 done pause full 20000"))
        scrape = server.scrape()
        assert scrape.sum("pause_seconds_count", runtime="gcbpf", command="script") == 11 * round
    assert scrape.sum("pause_seconds_sum") == pytest.approx(own_ns / 1e9, rel=0.05)
    assert scrape.sum("pause_seconds_bucket", le="0.001953125") == 0
    assert scrape.sum("pause_seconds_bucket", le="0.015625") <= 30
    assert scrape.sum("pause_seconds_bucket", le="+Inf") == 33
    assert scrape.sum("kind_pauses_total", kind="full") == 3
    assert scrape.sum("kind_pause_seconds_total") == pytest.approx(scrape.sum("pause_seconds_sum"))
    assert scrape.sum("lost_events_total") == scrape.sum("attach_failures_total") == 0
    assert "Saw 33 pauses" in server.tracer.stop().err


@pytest.mark.timed
def test_a_figure_is_absent_until_it_is_known(run):
    target = run.target(c_program("script.c"))
    server = Server(run, "-p", target.pid, "--explain")
    expected = {"stall_seconds_count": 1, "concurrent_seconds_count": 1, "heap_before_bytes": 900,
                "time_to_safepoint_seconds_count": 1, "heap_after_bytes": 200,
                "reclaimed_bytes_total": 700, "allocations_total": 2, "allocated_bytes_total": 96,
                "allocator_used_bytes": 1000, "allocator_reserved_bytes": 4000}
    before = server.scrape()
    assert {before.sum(name) for name in [*expected, "explained_seconds_total"]} == {None}
    target.ask("begin gc major spin 500 stopped sleep 20000 heap 900 200 end gc "
               "begin stall assist end stall begin concurrent mark end concurrent "
               "alloc 32 alloc 64 memory arena 1000")
    after = server.scrape()
    assert {name: after.sum(name) for name in expected} == expected
    assert after.sum("explained_seconds_total") == pytest.approx(after.sum("pause_seconds_sum"),
                                                                 rel=0.05)
    assert after.sum("explained_seconds_total", activity="syscall") > 0.015
    assert promtool("check", "metrics", text=after.text) == ""


def test_the_cost_and_the_memory_of_a_worker_beside_an_idle_master(run, program):
    master, worker = (run.target(program) for _ in range(2))
    server = Server(run, "-p", f"{master.pid},{worker.pid}")
    worker.ask("repeat 20 begin gc major spin 5000 heap 900 200 end gc done "
               "begin stall assist sleep 1000 end stall")
    scrape = server.scrape()
    assert scrape.sum("active_seconds_total") < 0.7 * scrape.sum("observed_seconds_total")
    assert 0 < scrape.sum("gc_cpu_seconds_total") < 1.1 * scrape.sum("process_cpu_seconds_total")
    assert scrape.sum("stalled_seconds_total") == scrape.sum("stall_seconds_sum") >= 0.001
    assert 0 < scrape.sum("wait_p999_seconds") < scrape.sum("pause_seconds_sum")
    assert scrape.sum("rss_bytes") > 100_000 and scrape.sum("oom_kills_total") == 0
    assert scrape.sum("live_heap_bytes") == 200
    assert promtool("check", "metrics", text=scrape.text) == ""


def test_counters_outlive_workers_and_gauges_do_not(run, program):
    server = Server(run, "--exe", program)
    for round in range(1, 4):
        workers = [run.target(program) for _ in range(3)]
        for worker in workers:
            worker.ask("repeat 5 begin gc minor heap 30 10 end gc done")
        assert server.scrape().sum("heap_after_bytes") == 30
        for worker in workers:
            worker.finish()
        wait_for(lambda: server.scrape().sum("processes") == 0, "the workers to go")
        scrape = server.scrape()
        ((labels, count),) = scrape.select("pause_seconds_count")
        assert count == 15 * round and scrape.sum("heap_after_bytes") is None
        assert labels.keys() <= {"service", "runtime", "command", "unit", "container_id", "pod_id"}


def test_a_service_is_dropped_once_it_has_been_gone_for_long(run, program):
    server = Server(run, "--exe", program, "--retain", "1")
    start_as(run, program, "stays")
    start_as(run, program, "goes").finish()
    wait_for(lambda: server.scrape().sum("pause_seconds_count", command="goes"), "it to show")
    wait_for(lambda: server.scrape().sum("services") == 1, "it to go")
    assert server.scrape().sum("pause_seconds_count") == 1


def test_one_user_cannot_use_up_the_series(run, program):
    program.parent.chmod(0o755)
    server = Server(run, "--exe", program, "--max-services", "20")
    for number in range(30):
        start_as(run, program, f"name{number}", user=65534)
    server.scrape()
    start_as(run, program, "honest")
    scrape = server.scrape()
    assert scrape.sum("pause_seconds_count", command="honest") == 1
    assert scrape.sum("services") == 6
    assert scrape.sum("pause_seconds_count", overflow="true") == 25
    assert scrape.sum("overflowed_processes_total") == 25
    assert scrape.sum("pause_seconds_count") == 31


def test_a_process_leaves_the_overflow_once_there_is_room(run, program):
    server = Server(run, "--exe", program, "--max-services", "1", "--retain", "1")
    first = start_as(run, program, "first")
    server.scrape()
    second = start_as(run, program, "second")
    assert server.scrape().sum("pause_seconds_count", overflow="true") == 1
    crowded = server.scrape()
    first.finish()
    wait_for(lambda: server.scrape().sum("processes", command="second"), "it to get its series")
    second.ask("pause young 10")
    scrape = server.scrape()
    assert scrape.sum("pause_seconds_count", command="second") == 1
    assert scrape.sum("pause_seconds_count", overflow="true") == 1
    assert (crowded.sum("overflow_processes"), scrape.sum("overflow_processes")) == (1, 0)
    assert scrape.sum("overflowed_processes_total") == 1


def test_a_process_that_cannot_be_traced_is_counted_while_it_lives(run):
    lua = run.target("lua5.4", "-e", "print('ready') io.flush() io.read()")
    with Cgroup("pids") as group:
        (group.path / "cgroup.procs").write_text(str(lua.pid))
        try:
            server = Server(run, "--cgroup", group.path)
            assert [server.scrape().sum("untraced_processes") for _ in range(3)] == [1, 1, 1]
        finally:
            lua.finish()
        assert server.scrape().sum("untraced_processes") == 0
        assert server.scrape().sum("attach_failures_total") == 1
        server.tracer.stop()


def test_names_stay_text_and_are_capped(run, program):
    server = Server(run, "--exe", program)
    start_as(run, program, 'a"b\\\n\x1b\udcff').ask(
        'pause x"y\\ 1 repeat 200 pause kind# 1 done repeat 15 memory pool# 1 done')
    scrape = server.scrape()
    assert scrape.sum("pause_seconds_count", command='a"b\\\\x0a\\x1b\\xff') == 202
    assert scrape.sum("kind_pauses_total") == 202
    assert len(scrape.select("kind_pauses_total")) == 12
    assert len(scrape.select("allocator_used_bytes")) == 12
    assert promtool("check", "metrics", text=scrape.text) == ""


def test_labels_come_from_the_cgroup(run):
    pod, container = "0f1e2d3c_4b5a_6978_8796_a5b4c3d2e1f0", "c0ffee12" * 8
    names = ["web.service", f"kubepods-pod{pod}.slice", f"cri-containerd-{container}.scope"]
    target = run.target(c_program("script.c"), env={**os.environ, "TOKEN": "hunter2"})
    with Cgroup("pids") as top:
        leaf = top.path.joinpath(*names)
        leaf.mkdir(parents=True)
        try:
            (leaf / "cgroup.procs").write_text(str(target.pid))
            scrape = Server(run, "-p", target.pid).scrape()
        finally:
            top.remove(target.pid)
            for folder in (leaf, leaf.parent, leaf.parent.parent):
                folder.rmdir()
    assert scrape.select("processes") == [({
        "runtime": "gcbpf", "command": "script", "unit": "web.service", "container_id": container,
        "pod_id": pod.replace("_", "-"), "service": "script"}, 1)]
    assert "hunter2" not in scrape.text


def test_content_negotiation(served):
    _, server = served
    for accept, expected in {
        "*/*": "text/plain; version=0.0.4",
        "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5": "text/plain",
        f"{PROTOBUF};q=0.7,text/plain;version=0.0.4;q=0.3": "application/vnd.google.protobuf",
        f"{PROTOBUF};q=0.2, text/plain; q=0.9": "text/plain",
        f"{PROTOBUF};q=0": "text/plain",
        PROTOBUF.replace("delimited", "text"): "text/plain",
        ";,;;q=,=": "text/plain",
    }.items():
        response = request(server.address, "/metrics", Accept=accept)
        assert response.headers["Content-Type"].startswith(expected), accept
    packed = request(server.address, "/metrics", Accept_Encoding="br, gzip;q=0.5")
    assert packed.headers["Content-Encoding"] == "gzip"
    assert b"\ngcbpf_pause_seconds_count{" in gzip.decompress(packed.body)
    assert request(server.address, "/metrics", Accept_Encoding="gzip;q=0").body[:6] == b"# HELP"


def test_paths_and_methods(served):
    _, server = served
    assert request(server.address, "/healthz").body == b"ok\n"
    assert request(server.address, "/metrics?x=1", "HEAD").status == 200
    assert request(server.address, "/../etc/passwd").status == 404
    assert request(server.address, "/metrics", "POST").status == 501


def test_a_command_inherits_no_socket(run):
    server = Server(run, "--", "sh", "-c", f"{c_program('script.c')} pause a 1; ls -l /proc/$$/fd",
                    listen="0")
    assert server.address.startswith("127.0.0.1:")
    assert "socket" not in server.tracer.finish().out and "/dev/null" in server.tracer.out


def test_an_address_in_use_fails_before_tracing(run, served):
    target, server = served
    second = run.gcbpf("serve", "-p", target.pid, "--listen", server.address).finish(1)
    assert second.err.count("\n") == 1 and "Address already in use" in second.err


@pytest.mark.parametrize("option, value", [
    ("--listen", ""), ("--listen", "127.0.0.1"), ("--listen", "127.0.0.1:65536"),
    ("--listen", "[:80"), ("--listen", "127.0.0.1:-1"), ("--max-services", "0"),
    ("--retain", "soon")])
def test_bad_values(run, option, value):
    tracer = run.gcbpf("serve", option, value, "--", "true").finish(2)
    assert tracer.err.startswith(f"gcbpf: {option}: ") and tracer.err.count("\n") == 1
