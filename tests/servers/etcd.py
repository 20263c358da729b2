"""Debian's etcd, alone and on loopback."""
import base64
import json
import socket
import urllib.request

from support.debian import unpacked
from support.processes import PATIENCE, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as own:
        return own.getsockname()[1]


def body(**fields):
    return json.dumps({key: base64.b64encode(text.encode()).decode()
                       for key, text in fields.items()})


class Etcd:
    def __init__(self, run, *options):
        self.port, log = free_port(), run.folder / "etcd.log"
        self.url, peer = (f"http://127.0.0.1:{port}" for port in (self.port, free_port()))
        with log.open("w") as errors:
            self.server = run.target(
                unpacked("etcd-server") / "usr/bin/etcd", "--data-dir", run.folder / "data",
                "--listen-client-urls", self.url, "--advertise-client-urls", self.url,
                "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer,
                "--initial-cluster", f"default={peer}", *options, ready=None, stderr=errors)
        wait_for(lambda: "serving insecure client requests" in log.read_text(), "etcd to start")

    def call(self, path, **fields):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"{self.url}/v3/kv/{path}", body(**fields).encode(), PATIENCE).read()
