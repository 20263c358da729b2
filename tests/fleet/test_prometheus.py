"""Three servers stand for three hosts, and Debian's Prometheus reads them."""
import json
import math
import re
from collections import defaultdict
from types import SimpleNamespace

import pytest

from conformance import runtime_hotspot as hotspot
from support.build import c_program
from support.paths import PROGRAMS, PYTHON, ROOT
from support.processes import Processes, wait_for
from support.prometheus import Prometheus, Server, promtool

RULES = ROOT / "packaging/prometheus/rules.yml"
DASHBOARD = json.loads((ROOT / "packaging/prometheus/dashboard.json").read_text())
EVERYTHING = ("begin gc major stopped heap 90 20 end gc begin stall assist end stall "
              "begin concurrent mark end concurrent alloc 32")


def java_pauses(folder):
    stops = hotspot.SAFEPOINT.finditer((folder / "gc.log").read_text())
    return [int(stop["total"]) for stop in stops if stop["name"] not in hotspot.NOT_GC]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """`own` holds each runtime's own account of its pauses, in nanoseconds."""
    with Processes(tmp_path_factory.mktemp("fleet")) as run:
        java = run.target(*hotspot.java(17, run.folder, "-XX:+UseSerialGC"))
        pythons = [run.target(PYTHON, PROGRAMS / "finalizers.py") for _ in range(3)]
        script, idle = (run.target(c_program("script.c")) for _ in range(2))
        java.ask(0)
        untraced = len(java_pauses(run.folder))
        servers = [Server(run, "--explain", "-p", ",".join(str(target.pid) for target in targets))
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
                              script=script, pooled=sorted(sum(own.values(), [])))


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


# It makes further pauses, so it comes last.
@pytest.mark.parametrize("kind", ["native", "classic"])
def test_every_query_of_the_dashboard_and_every_rule_has_data(fleet, kind):
    prometheus = getattr(fleet, kind)
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    queries += [line.split()[-1] for line in RULES.read_text().splitlines() if "- record:" in line]
    labels = [item for item in DASHBOARD["templating"]["list"] if item["type"] == "query"]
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
        for variable in labels:
            query = query.replace(f"${variable['name']}", variable["allValue"])
        query = query.replace("$__rate_interval", "1m")
        wait_for(lambda: has_data(query), query)
    for variable in labels:
        metric, label = variable["query"].removeprefix("label_values(").rstrip(")").split(", ")
        assert all(label in series["metric"] for series in prometheus.query(metric))
