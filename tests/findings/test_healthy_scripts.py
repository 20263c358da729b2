"""Real servers with their default settings, under moderate load, get no finding."""
import os
import socket

import pytest

from findings.harness import PROGRAMS, account, kinds
from servers import load
from support.kernel import Cgroup
from support.paths import PYTHON
from support.processes import wait_for

SERVERS = {
    "gunicorn": lambda port: [PYTHON, "-B", "/usr/bin/gunicorn", "-w", 2, "-b", f"127.0.0.1:{port}",
                              "--pythonpath", PROGRAMS, "--log-level", "error", "healthy:app"],
    "express": lambda port: ["env", "NODE_PATH=/usr/share/nodejs", "/usr/bin/node",
                             PROGRAMS / "healthy.js", port],
    "puma": lambda port: ["puma", "-q", "-s", "-w", 2, "-b", f"tcp://127.0.0.1:{port}",
                          PROGRAMS / "healthy.ru"],
}


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.wide
@pytest.mark.parametrize("name", SERVERS)
def test_a_healthy_server_has_no_finding(run, roll, name):
    with socket.create_server(("127.0.0.1", 0)) as own:
        port = own.getsockname()[1]
    with Cgroup("cpu") as cgroup:
        cgroup.favour()
        server = run.target(*SERVERS[name](port), ready=None, cwd=run.folder,
                            preexec_fn=lambda: cgroup.add(os.getpid()))
        wait_for(lambda: is_listening(port), "the server")
        load.closed_loop(port, clients=4, seconds=3)
        tracer = run.trace("-p", server.pid, "--json")
        load.open_loop(port, per_second=roll.randint(200, 400), seconds=12)
        totals = tracer.stop().totals
    service = totals.get("merged") or tracer.process
    print(account(service))
    assert service["pauses"]["count"] > 0
    assert not any(map(kinds, [service, *totals["processes"]]))
    assert service["verdict"] == "healthy"
