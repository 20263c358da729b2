"""An OTLP receiver on loopback, which decodes with the OpenTelemetry project's own schema."""
import json
import os
import threading

from support import npm
from support.paths import ROOT
from support.processes import wait_for

LIBRARY = "@opentelemetry/otlp-transformer"
KINDS = ("gauge", "sum", "exponentialHistogram")


def attributes(item):
    pairs = [(pair["key"], pair["value"]["stringValue"]) for pair in item.get("attributes", [])]
    assert len(pairs) == len(dict(pairs))
    return dict(pairs)


class Push:
    """One request. Each of `points` has its metric, resource, kind and labels added."""

    def __init__(self, request):
        self.__dict__.update(request)
        self.points = [
            {**point, "metric": metric, "kind": kind, "labels": attributes(point),
             "resource": attributes(resource["resource"])}
            for resource in request["resourceMetrics"] for scope in resource["scopeMetrics"]
            for metric in scope["metrics"] for kind in KINDS if kind in metric
            for point in metric[kind]["dataPoints"]]

    def select(self, name, **labels):
        return [point for point in self.points if point["metric"]["name"] == f"gcbpf_{name}" and
                labels.items() <= point["labels"].items()]

    @property
    def pauses(self):
        return sum(int(point["count"]) for point in self.select("pause_seconds"))


class Receiver:
    """It gives the `answers` in turn, and the last from then on; see otlp_receiver.js."""

    def __init__(self, run, *answers, host="127.0.0.1", port=0, tls=None):
        schema = npm.installed(f"{LIBRARY}@0.205.0") / LIBRARY / "build/src/generated/root.js"
        settings = {"host": host, "port": port, "tls": tls, "answers": answers or [{}]}
        node = run.target("node", ROOT / "tests/programs/otlp_receiver.js", schema,
                          json.dumps(settings, default=str), ready=None)
        self.port = int(node.hear())
        self.url = f"http{'s' * bool(tls)}://{f'[{host}]' if ':' in host else host}:{self.port}"
        self.pushes = []
        lines = open(os.dup(node.stdout.fileno()))
        threading.Thread(target=self.read, args=[lines], daemon=True).start()

    def read(self, lines):
        with lines:
            for line in lines:
                if line.endswith("\n"):
                    self.pushes.append(Push(json.loads(line)))

    def await_count(self, count):
        wait_for(lambda: len(self.pushes) >= count, f"{count} pushes")
        return self.pushes[:count]

    def await_push(self, condition):
        return wait_for(lambda: next(filter(condition, self.pushes), None), "a push")
