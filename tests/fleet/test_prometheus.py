"""Three servers stand for three hosts, and Debian's Prometheus reads them."""
import json
import math
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest

from conformance import runtime_hotspot as hotspot
from support.build import c_program
from support.node import Node
from support.paths import PROGRAMS, PYTHON, ROOT
from support.processes import Processes, wait_for
from support.prometheus import Prometheus, Server, promtool

RULES = ROOT / "packaging/prometheus/rules.yml"
DASHBOARD = json.loads((ROOT / "packaging/prometheus/dashboard.json").read_text())
VARIABLES = [item for item in DASHBOARD["templating"]["list"] if item["type"] == "query"]
EVERYTHING = ("begin gc major stopped heap 90 20 end gc begin stall assist end stall "
              "begin concurrent mark end concurrent alloc 32")


def java_pauses(folder):
    stops = hotspot.SAFEPOINT.finditer((folder / "gc.log").read_text())
    return [int(stop["total"]) for stop in stops if stop["name"] not in hotspot.NOT_GC]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """`own` holds each runtime's own account of its pauses, in nanoseconds."""
    with Processes(tmp_path_factory.mktemp("fleet")) as run, Node(run, "fleet") as node:
        java = run.target(*hotspot.java(17, run.folder, "-XX:+UseSerialGC"))
        pythons = [run.target(PYTHON, PROGRAMS / "finalizers.py") for _ in range(3)]
        script, idle = (run.target(c_program("script.c")) for _ in range(2))
        for number, python in enumerate(pythons):
            node.place_in_pod(python, "shop", f"web-{number}").touch()
        java.ask(0)
        untraced = len(java_pauses(run.folder))
        servers = [Server(run, "--explain", "-p", ",".join(str(target.pid) for target in targets),
                          prefix=node.prefix)
                   for targets in ((java, pythons[0], idle), (script, pythons[1]), (pythons[2],))]
        native, classic = (Prometheus(run, servers, kind, [RULES]) for kind in (True, False))

        own = defaultdict(list)
        java.ask(10)
        own["hotspot"] = java_pauses(run.folder)[untraced:]
        own["gcbpf"] = [int(script.ask(f"pause young {us}")) for us in range(10, 2000, 10)]
        # The slow pauses are all on one host, so no host's own p99 is near the fleet's.
        for python, line in zip(pythons * 2, ("1500 0", "700 0", "10 120", "1 2", "1 4", "40 70")):
            own["cpython"] += map(int, python.ask(line).split())
        yield SimpleNamespace(servers=servers, native=native, classic=classic, own=own,
                              script=script, pythons=pythons, pooled=sorted(sum(own.values(), [])))


def await_count(prometheus, expression, count):
    wait_for(lambda: (prometheus.number(expression) or 0) >= count, "every host to be scraped")
    assert prometheus.number(expression) == count


def test_native_histograms_give_the_pooled_count_and_p99(fleet):
    number = fleet.native.number
    await_count(fleet.native, "histogram_count(sum(gcbpf_pause_seconds))", len(fleet.pooled))
    for runtime, own in fleet.own.items():
        pauses = f'sum(gcbpf_pause_seconds{{runtime="{runtime}"}})'
        assert number(f"histogram_count({pauses})") == len(own) > 0
    assert number("histogram_sum(sum(gcbpf_pause_seconds))") == pytest.approx(
        sum(fleet.pooled) / 1e9, rel=0.05)
    exact = fleet.pooled[math.ceil(0.99 * len(fleet.pooled)) - 1] / 1e9
    p99 = number("histogram_quantile(0.99, sum(gcbpf_pause_seconds))")
    print(f"{len(fleet.pooled)} pauses; p99 is {p99} s in Prometheus, and {exact} s exactly")
    assert p99 == pytest.approx(exact, rel=0.03)
    # Not even the idle process's empty histogram is taken for a classic one.
    assert number("count(gcbpf_pause_seconds)") == 6
    assert number("count(gcbpf_pause_seconds_bucket)") is None


def test_classic_histograms_agree(fleet):
    await_count(fleet.classic, "sum(gcbpf_pause_seconds_count)", len(fleet.pooled))
    await_count(fleet.native, "histogram_count(sum(gcbpf_pause_seconds))", len(fleet.pooled))
    for bound in ("0.0009765625", "0.0625", "0.125"):
        below = fleet.native.number(f"histogram_fraction(0, {bound}, sum(gcbpf_pause_seconds))")
        assert fleet.classic.number(f'sum(gcbpf_pause_seconds_bucket{{le="{bound}"}})') == round(
            below * len(fleet.pooled))


def test_promtool_finds_nothing(fleet):
    for server in fleet.servers:
        assert promtool("check", "metrics", text=server.scrape().text) == ""
    promtool("check", "rules", "--lint-fatal", RULES)
    assert "SUCCESS" in promtool("test", "rules", ROOT / "tests/fleet/rules_test.yml")


def test_the_rules_and_the_dashboard_name_only_documented_metrics():
    """A query with several parts has data even if one of them is misspelt."""
    table = (ROOT / "docs/fleet.md").read_text()
    exported = (ROOT / "user/serve/metrics.c").read_text()
    for name in re.findall(r'"gcbpf_(\w+)"', exported):
        assert f"`{name}`" in table
    for name in re.findall(r"(?<!:)\bgcbpf_\w+", RULES.read_text() + json.dumps(DASHBOARD)):
        assert '"{}"'.format(re.sub("_(sum|count|bucket)$", "", name)) in exported


def filled(query, **chosen):
    """As Grafana would send it."""
    for variable in VARIABLES:
        name = variable["name"]
        query = query.replace(f"${name}", chosen.get(name, variable["allValue"]))
    return query.replace("$__rate_interval", "1m")


# These make further pauses, so they come last.
@pytest.mark.parametrize("kind", ["native", "classic"])
def test_every_query_of_the_dashboard_and_every_rule_has_data(fleet, kind):
    prometheus = getattr(fleet, kind)
    queries = [target["expr"] for panel in DASHBOARD["panels"]
               for target in panel.get("targets", [])]
    queries += [line.split()[-1] for line in RULES.read_text().splitlines() if "- record:" in line]
    assert len(queries) > 20

    def has_data(query):
        values = [float(series["value"][1]) for series in prometheus.query(query)]
        return values and all(map(math.isfinite, values))

    # A rate needs a series to be scraped, and then to grow.
    allocations = prometheus.number("sum(gcbpf_allocations_total)") or 0
    for more in (1, 2):
        fleet.script.ask(EVERYTHING)
        for server in (fleet.native, fleet.classic):
            await_count(server, "sum(gcbpf_allocations_total)", allocations + more)
    for query in queries:
        wait_for(lambda: has_data(filled(query)), query)
    for variable in VARIABLES:
        metric, label = variable["query"].removeprefix("label_values(").rstrip(")").split(", ")
        assert any(label in series["metric"] for series in prometheus.query(filled(metric)))


def test_the_dashboard_leads_from_the_services_to_the_worst_pod(fleet):
    def rows(title, **chosen):
        (panel,) = (panel for panel in DASHBOARD["panels"] if panel["title"] == title)
        return [series["metric"]
                for series in fleet.native.query(filled(panel["targets"][0]["expr"], **chosen))]

    fleet.pythons[2].ask("5 100")
    assert {row["service"] for row in rows("Services by GC cost")} == {"web", "Churn", "script"}
    assert {"namespace": "shop", "service": "web", "container": "app",
            "kind": "blocked_call"} in rows("Findings")
    wait_for(lambda: rows("Pods and hosts by GC cost", service="web")[0]["pod"] == "web-2",
             "the worst pod to come first")
    assert len(rows("Pods and hosts by GC cost", service="web")) == 3
