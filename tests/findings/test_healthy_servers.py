"""Real servers on HotSpot and Go, with sensible settings and a moderate load, get no finding."""
import os
import time

import pytest

from conformance.runtime_hotspot import home
from findings.harness import account
from servers import load
from servers.etcd import Etcd
from servers.test_servers import tomcat
from support.kernel import Cgroup
from support.prometheus import Prometheus, Server

pytestmark = pytest.mark.wide
SECONDS = 12


def assert_healthy(run, pid, work):
    """`work(seconds)` loads the server."""
    with Cgroup("cpu") as group:
        group.favour()
        group.add(pid)
        work(3)
        tracer = run.trace("-p", pid, "--json")
        work(SECONDS)
        process = tracer.stop().process
    print(account(process), process.get("verdict_text"))
    assert process["cycles"] > 0
    assert (process["verdict"], process["findings"]) == ("healthy", [])
    assert process["verdict_text"].startswith("GC is not the problem")


def paced(action, per_second):
    def work(seconds):
        start = time.monotonic()
        for i in range(per_second * seconds):
            time.sleep(max(0, start + i / per_second - time.monotonic()))
            action(i)
    return work


@pytest.mark.parametrize("collector", ["G1", "Parallel", "Serial", "Z"])
def test_tomcat(run, roll, collector):
    server, port = tomcat(run, "Billing", f"-XX:+Use{collector}GC", "-Xms1g", "-Xmx1g",
                          home=home(roll.choice((17, 21, 25))))
    assert_healthy(run, server.pid, lambda seconds: load.open_loop(port, 10, seconds))


def test_prometheus(run):
    exporter = Server(run, "-p", os.getpid())
    prometheus = Prometheus(run, [exporter], native=False)
    assert_healthy(run, run.started[-1].pid, paced(
        lambda _: prometheus.query('count by (__name__) ({job="gcbpf"})'), 100))


def test_etcd(run):
    def put_and_get(i):
        etcd.call("put", key=f"key{i % 50}", value="v" * 200)
        etcd.call("range", key="key", range_end="kez")

    etcd = Etcd(run)
    assert_healthy(run, etcd.server.pid, paced(put_and_get, 100))
