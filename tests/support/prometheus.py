"""`gcbpf serve`, and Debian's Prometheus to read it. Everything stays on loopback."""
import http.client
import json
import re
import subprocess
import urllib.parse

from support.debian import unpacked
from support.processes import PATIENCE, wait_for

PROTOBUF = ("application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;"
            "encoding=delimited")


def request(address, path, method="GET", **headers):
    """The response, with its bytes in `body`. In a header's name, "_" stands for "-"."""
    connection = http.client.HTTPConnection(address, timeout=PATIENCE)
    try:
        connection.request(method, path, headers={name.replace("_", "-"): value
                                                  for name, value in headers.items()})
        response = connection.getresponse()
        response.body = response.read()
        return response
    finally:
        connection.close()


class Scrape:
    """The text format, as `samples`: a list of (name, labels, value)."""

    def __init__(self, text):
        self.text = text
        self.samples = [
            (name, {key: re.sub(r"\\(.)", r"\1", quoted)
                    for key, quoted in re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)},
             float(value))
            for name, labels, value in re.findall(r"^(\w+)(\{.*\})? (\S+)$", text, re.M)]

    def select(self, name, **wanted):
        return [(labels, value) for found, labels, value in self.samples
                if found == f"gcbpf_{name}" and wanted.items() <= labels.items()]

    def sum(self, name, **wanted):
        """None if there is no such series."""
        values = [value for _, value in self.select(name, **wanted)]
        return sum(values) if values else None


class Server:
    def __init__(self, run, *arguments, listen="127.0.0.1:0", **options):
        self.tracer = run.trace("serve", "--listen", listen, *arguments, **options)
        self.address = re.search(r"http://(\S+)/metrics", self.tracer.err)[1]

    def scrape(self):
        response = request(self.address, "/metrics")
        assert response.status == 200
        return Scrape(response.body.decode())


def promtool(*arguments, text=None):
    done = subprocess.run([unpacked("prometheus") / "usr/bin/promtool", *arguments], input=text,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


class Prometheus:
    def __init__(self, run, servers, native, rules=()):
        self.folder = folder = run.folder / f"prometheus{len(run.started)}"
        folder.mkdir()
        (folder / "config.yml").write_text(json.dumps({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(path) for path in rules],
            "scrape_configs": [{"job_name": "gcbpf", "static_configs": [
                {"targets": [server.address for server in servers]}]}]}))
        with (folder / "log").open("w") as log:
            run.target(unpacked("prometheus") / "usr/bin/prometheus",
                       f"--config.file={folder}/config.yml", f"--storage.tsdb.path={folder}/data",
                       "--web.listen-address=127.0.0.1:0", "--web.enable-admin-api",
                       *["--enable-feature=native-histograms"] * native, ready=None, stderr=log)
        self.address = wait_for(lambda: re.search(
            r'"Listening on" address=(\S+).*ready to receive', (folder / "log").read_text(), re.S),
            "Prometheus to start")[1]

    def query(self, expression):
        """The series of the result, as the API gives them."""
        path = "/api/v1/query?" + urllib.parse.urlencode({"query": expression})
        answer = json.loads(request(self.address, path).body)
        assert answer["status"] == "success" and not answer.get("warnings"), (expression, answer)
        return answer["data"]["result"]

    def number(self, expression):
        """The one value of the result, or None if it is empty."""
        result = self.query(expression)
        assert len(result) <= 1, result
        return float(result[0]["value"][1]) if result else None
