"""`gcbpf serve` under churn. `make soak` runs it for 20 minutes."""
import os
import subprocess
import time

import pytest

from support.build import c_program
from support.kernel import Cgroup
from support.paths import PYTHON
from support.prometheus import Server
from support.service import settled_use

SECONDS = float(os.environ.get("GCBPF_SOAK_SECONDS", 30))
CHURN = """
    echo $$ >"$0/cgroup.procs"
    for i in $(seq 40); do
        "$1" sleep 20000 repeat 50 begin gc cycle$$-$i-# count c# 1 object t# 8 end gc done &
        /bin/true
    done
    "$2" -c 'import gc, os, time; os.fork(); time.sleep(0.1); gc.collect()'
    wait"""


@pytest.mark.wide
def test_memory_stays_flat(run):
    def churn(seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            subprocess.run(["sh", "-c", CHURN, group.path, c_program("script.c"), PYTHON],
                           check=True)
            server.scrape()
            time.sleep(0.3)
        return settled_use(server)

    with Cgroup("pids") as group:
        server = Server(run, "--cgroup", group.path, "--explain")
        uses = [churn(SECONDS / 5) for _ in range(5)]
        pauses = server.scrape().sum("pause_seconds_count")
        server.tracer.stop()
    print(f"{pauses:,.0f} pauses", *uses, sep="\n")
    assert pauses > 1000
    assert uses[-1].megabytes < uses[1].megabytes + 1
    assert len({use.descriptors for use in uses}) == 1
    assert {use.map_entries for use in uses} == {0}
