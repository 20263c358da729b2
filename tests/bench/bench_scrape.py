"""A scrape of 500 services, the default limit, each with four histograms."""
import os
import shutil
import statistics
import time

from support.build import c_program
from support.prometheus import PROTOBUF, Server, request

SERVICES = 500
WORK = ("begin gc young stopped heap 90 20 end gc pause full 50 begin stall assist end stall "
        "begin concurrent mark end concurrent alloc 32 memory arena 1000")


def cpu_ms(pid):
    with open(f"/proc/{pid}/schedstat") as figures:
        return int(figures.read().split()[0]) / 1e6


def main(run, report):
    program = shutil.copy(c_program("script.c"), run.folder / "program")
    # One owner gets at most a quarter of the limit.
    server = Server(run, "--exe", program, "--max-services", 5 * SERVICES)
    targets = []
    for number in range(SERVICES):
        os.link(program, name := run.folder / f"service{number}")
        targets.append(run.target(name))
        targets[-1].ask(WORK)
    assert server.scrape().sum("services") == SERVICES

    def scrape(headers):
        for target in targets:
            target.ask(WORK)
        time.sleep(0.3)
        started, used = time.monotonic(), cpu_ms(server.tracer.pid)
        size = len(request(server.address, "/metrics", **headers).body)
        return (time.monotonic() - started) * 1000, cpu_ms(server.tracer.pid) - used, size / 1024

    for name, headers in (("text", {}), ("text, gzip", {"Accept_Encoding": "gzip"}),
                          ("protobuf, gzip", {"Accept": PROTOBUF, "Accept_Encoding": "gzip"})):
        wall, cpu, size = map(statistics.median, zip(*(scrape(headers) for _ in range(7))))
        report.target(f"{name}: a scrape", wall, "ms", at_most=100)
        report.figure(f"{name}: gcbpf's CPU time for it", cpu, "ms")
        report.figure(f"{name}: its size", size, "kB")
