"""What a JVM, a Go program and a CPython program in pods cost in Prometheus."""
import json
import time

from support.build import go_program, java_classes
from support.node import Node
from support.paths import JDK, PROGRAMS, PYTHON
from support.prometheus import PROTOBUF, Prometheus, Server, request

ROUNDS = 42  # of 3 s, so that each series fills a chunk of 120 samples


def main(run, report):
    targets = {
        "hotspot": run.target(JDK / "bin/java", "-XX:+UseG1GC", "-Xmx128m", "-cp",
                              java_classes("paced/Paced.java"), "Paced"),
        "go": run.target(go_program("paced/paced.go")),
        "cpython": run.target(PYTHON, PROGRAMS / "paced/paced.py")}
    with Node(run, "storage") as node:
        for runtime, target in targets.items():
            node.place_in_pod(target, "shop", f"{runtime}-5d78c9869d-x2k9p").touch()
        server = Server(run, "--cgroup", node.top.path, prefix=node.prefix)
        stores = {kind: Prometheus(run, [server], kind == "native")
                  for kind in ("native", "classic")}
        for _ in range(ROUNDS):
            for target in targets.values():
                target.say(1)
            for target in targets.values():
                target.hear()
        time.sleep(1)
        for kind, headers in (("native", {"Accept": PROTOBUF}), ("classic", {})):
            prometheus = stores[kind]
            for runtime in targets:
                report.figure(f"{kind}: series of {runtime}",
                              prometheus.number(f'count({{runtime="{runtime}"}})'))
            for encoding in ("identity", "gzip"):
                body = request(server.address, "/metrics", Accept_Encoding=encoding, **headers).body
                report.figure(f"{kind}: a scrape, {encoding}, for each service",
                              len(body) / len(targets), "bytes")
            request(prometheus.address, "/api/v1/admin/tsdb/snapshot", "POST")
            (block,) = prometheus.folder.glob("data/snapshots/*/*")
            counts = json.loads((block / "meta.json").read_text())["stats"]
            stored = sum(path.stat().st_size for path in (block / "chunks").iterdir())
            report.figure(f"{kind}: stored, for each service and scrape", stored / len(targets)
                          / (counts["numSamples"] / counts["numSeries"]), "bytes")
