"""Sick services on real servers. The first lines must show their real trouble."""
import collections
import os
import re
import socket
import time
import urllib.request
from collections import Counter
from pathlib import Path

import pytest

from servers import load
from support.build import built, go_program
from support.paths import JDK, PYTHON
from support.processes import wait_for

HERE = Path(__file__).parent
TOMCAT = "/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/tomcat10-annotations-api.jar"


class Watch:
    """The text view and JSON of one process and its descendants, over a `with`."""

    def __init__(self, run, pid):
        self.tracers = run.trace("-p", pid, "--json"), run.trace("-p", pid, "-i", 600)

    def __enter__(self):
        self.start_ns = time.monotonic_ns()
        return self

    def __exit__(self, *exception):
        self.elapsed_ns = time.monotonic_ns() - self.start_ns
        self.json, view = (tracer.stop() for tracer in self.tracers)
        self.merged = self.json.totals.get("merged") or self.json.process
        self.cost = self.merged["cost"]
        screen = view.out.partition("Totals\n")[2].splitlines()
        assert len(screen) <= 24 and max(map(len, screen)) <= 80, view.out
        self.screen = "\n".join(screen)
        self.lead = "\n".join(screen[:4])
        print(view.out)


def listener():
    return socket.create_server(("127.0.0.1", 0), backlog=1024)


def gunicorn(run, workers, items, basket):
    with listener() as own:
        port = own.getsockname()[1]
        master = run.target(
            PYTHON, "-B", "/usr/bin/gunicorn", "--preload", "-w", workers, "-b",
            f"fd://{own.fileno()}", "--pythonpath", HERE, "--log-level", "error", "shop:app",
            ready=None, pass_fds=[own.fileno()],
            env={**os.environ, "SHOP_ITEMS": str(items), "SHOP_BASKET": str(basket),
                 "SHOP_LOG": run.folder / "full"})
    await_workers(master, workers)
    load.closed_loop(port, workers, 0.2)
    return master, port


def await_workers(master, workers):
    children = Path(f"/proc/{master.pid}/task/{master.pid}/children")
    wait_for(lambda: len(children.read_text().split()) == workers, "the workers")


def full_collections_ns(run, since_ns):
    edges = [map(int, line.split()) for line in (run.folder / "full").read_text().splitlines()]
    return [end - start for start, end in edges if start > since_ns]


def test_flask_leads_with_the_wait_that_its_clients_see(run):
    """Full collections make its tail, and hundreds of tiny pauses lie between each two."""
    master, port = gunicorn(run, workers=1, items=2_000_000, basket=3000)
    with Watch(run, master.pid) as watch:
        latencies = load.open_loop(port, per_second=200, seconds=7)
    felt_ns = latencies[len(latencies) * 99 // 100]
    assert watch.merged["pauses"]["p99_ns"] < felt_ns / 10
    assert watch.cost["wait"]["p99_ns"] == pytest.approx(felt_ns, rel=0.15)
    shown_ms = float(re.search(r"1 request in 100 waits ([\d.]+) ms", watch.lead)[1])
    assert shown_ms * 1e6 == pytest.approx(felt_ns, rel=0.15)


def test_a_gunicorn_master_shows_its_workers_undiluted(run):
    master, port = gunicorn(run, workers=2, items=300_000, basket=20_000)
    with Watch(run, master.pid) as watch:
        load.closed_loop(port, clients=4, seconds=2)
    workers = [each for each in watch.json.totals["processes"] if each["pid"] != master.pid]
    share = sum(process["pauses"]["sum_ns"] for process in workers) / sum(
        process["observed_ns"] for process in workers)
    assert len(workers) == 2 and watch.cost["paused_share"] == pytest.approx(share)
    own_share = sum(full_collections_ns(run, watch.start_ns)) / (2 * watch.elapsed_ns)
    assert share > 0.8 * own_share > 0.1
    assert watch.lead.startswith("gunicorn") and re.search(r"paused [1-9]\d%", watch.lead)


@pytest.mark.wide
def test_flasks_handlers_are_named(run):
    master, port = gunicorn(run, workers=2, items=100_000, basket=1000)
    with Watch(run, master.pid) as watch:
        for number in range(200):
            for path in ("/", "/search", *["/export"] * (number % 4 == 0)):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://127.0.0.1:{port}{path}", timeout=60).close()
    counts = collections.Counter()
    for trigger in watch.merged["triggers"]:
        own = [call for call in trigger["stack"] if call.get("file") == str(HERE / "shop.py")]
        counts[trigger["explicit"], own and own[-1]["function"] or None] += trigger["count"]
    assert counts.pop((True, "export")) == 50
    assert counts.most_common(1)[0][0] == (False, "search")
    assert "export" in watch.screen and "search" in watch.screen


@pytest.mark.wide
def test_a_puma_master_shows_its_workers(run):
    with listener() as own:
        port = own.getsockname()[1]
    master = run.target("puma", "-q", "-s", "-w", 2, "-b", f"tcp://127.0.0.1:{port}",
                        HERE / "config.ru", ready=None, cwd=run.folder)
    await_workers(master, 2)
    load.closed_loop(port, clients=4, seconds=0.5)
    with Watch(run, master.pid) as watch:
        load.closed_loop(port, clients=8, seconds=2)
    assert watch.cost["paused_share"] > 0.5
    assert watch.lead.startswith("puma") and re.search(r"paused [5-9]\d%", watch.lead)


def tomcat(run, main, *options, home=JDK):
    source = HERE / f"{main}.java"
    classes = built("classes", [source], lambda output: [JDK / "bin/javac", "-cp", TOMCAT, "-d",
                                                         output, source])
    server = run.target(home / "bin/java", *options, "-cp", f"{classes}:{TOMCAT}", main, ready=None,
                        cwd=run.folder)
    return server, int(server.hear())


@pytest.mark.wide
def test_tomcat_has_its_handlers_named(run):
    log = run.folder / "gc.log"
    server, port = tomcat(run, "Store", "-XX:+UseG1GC", "-Xms64m", "-Xmx64m",
                          f"-Xlog:gc:file={log}")
    with Watch(run, server.pid) as watch:
        load.closed_loop(port, clients=1, seconds=6)
    explicit, automatic = Counter(), Counter()
    for trigger in watch.merged["triggers"]:
        functions = [call["function"] for call in trigger["stack"]]
        assert "unknown" not in functions
        if "Store.doGet" in functions:
            assert functions[-1] == "java.lang.Thread.run"
            handler = functions[functions.index("Store.doGet") - 1]
            (explicit if trigger["explicit"] else automatic)[handler] += trigger["count"]
    assert explicit == {"Store.export": log.read_text().count("Pause Full (System.gc())")}
    assert automatic.most_common(1)[0][0] == "Store.catalogue"
    assert "Store.export" in watch.tracers[1].out and "Store.catalogue" in watch.tracers[1].out


def test_tomcat_on_zgc_with_a_small_heap_leads_with_its_stalls(run):
    log = run.folder / "gc.log"
    server, port = tomcat(run, "Billing", "-XX:+UseZGC", "-Xmx80m", f"-Xlog:gc:file={log}")
    before = len(log.read_text())
    with Watch(run, server.pid) as watch:
        load.closed_loop(port, clients=4, seconds=2)
    stalls = re.findall(r"Allocation Stall \(.*\) ([\d.]+)ms", log.read_text()[before:])
    assert watch.cost["stalled_ns"] == pytest.approx(1e6 * sum(map(float, stalls)), rel=0.05)
    assert watch.cost["stalled_ns"] > 0.3 * watch.elapsed_ns and watch.cost["paused_share"] < 0.05
    assert re.match(r"Billing .*ZGC.*\n.{0,10}stalled", watch.lead), watch.lead


def test_go_at_its_memory_limit_leads_with_its_cpu(run):
    with (run.folder / "gc.log").open("w") as log:
        server = run.target(go_program(HERE / "cache.go"), ready=None, stderr=log,
                            env={"GOMEMLIMIT": "80MiB", "GODEBUG": "gctrace=1"})
    port = int(server.hear())
    with Watch(run, server.pid) as watch:
        load.closed_loop(port, clients=4, seconds=2)
    assert watch.cost["gc_cpu_ns"] > 0.4 * watch.cost["process_cpu_ns"]
    assert watch.cost["paused_share"] < watch.cost["gc_cpu_ns"] / watch.cost["process_cpu_ns"] / 2
    assert re.match(r"cache .*\nGC CPU [^·]*, [4-9]\d%.*GOMEMLIMIT", watch.lead, re.S), watch.lead
