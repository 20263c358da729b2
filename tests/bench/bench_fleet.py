"""`gcbpf serve` over 10, 100 and 1,000 processes, five to a service, and under churn."""
import shutil
import statistics
import subprocess
import time

import measure
from support.build import c_program
from support.kernel import Cgroup
from support.paths import PYTHON
from support.prometheus import Server, request
from support.service import settled_use

WORKERS = """
import gc, os, select
if all(os.fork() for _ in range(4)):
    print("ready", flush=True)
while not select.select([0], [], [], 1)[0]:
    gc.collect(0)
"""


def at_scale(run, report, count, alone):
    program = shutil.copy(measure.bench_program("pauses"), run.folder / f"fleet{count}")
    targets = [run.target(program, env={"OTEL_SERVICE_NAME": f"service{number // 5}"})
               for number in range(count)]
    started = time.monotonic()
    # One owner gets at most a quarter of the limit.
    service = Server(run, "--exe", program, "--max-services", 1000)
    start_ms = (time.monotonic() - started) * 1000
    assert service.scrape().sum("services") == count // 5
    alone_ns, crowded_ns = measure.best_of([alone, targets[0]], 20_000, rounds=20)
    report.target(f"{count}: a pause, against one process alone", crowded_ns / alone_ns, "x",
                  at_most=1.2)

    def every_process_pauses_for_a_scrape_period():
        measure.keep_pausing(targets, 15)
        service.scrape()

    def scrape_ms():
        for target in targets:
            target.ask(5)
        time.sleep(0.3)
        started = time.monotonic()
        assert request(service.address, "/metrics").status == 200  # parsing would take longer
        return (time.monotonic() - started) * 1000

    cpu = measure.percent_of_a_core(service.tracer.pid, every_process_pauses_for_a_scrape_period)
    report.target(f"{count}: CPU, at 5 pauses a second each", cpu, "%", at_most=1)
    report.target(f"{count}: a scrape", statistics.median(scrape_ms() for _ in range(5)), "ms",
                  at_most=100)
    report.target(f"{count}: memory, with kernel maps", sum(measure.megabytes(service.tracer.pid)),
                  "MB", at_most=100)
    report.target(f"{count}: start", start_ms, "ms", at_most=2000)
    report.target(f"{count}: stop", measure.stop(service.tracer), "ms", at_most=2000)
    for target in targets:
        target.finish()


def real_services(run, report):
    """Each collection's stack is walked and named, and each service is judged."""
    python = shutil.copy(PYTHON, run.folder / "python3")
    masters = [run.target(python, "-S", "-c", WORKERS, env={"OTEL_SERVICE_NAME": f"app{number}"})
               for number in range(200)]
    service = Server(run, "--exe", python, "--max-services", 1000)
    time.sleep(5)
    scrape = service.scrape()
    assert (scrape.sum("processes"), scrape.sum("services")) == (1000, 200)

    def two_scrape_periods():
        for _ in range(2):
            time.sleep(15)
            service.scrape()

    report.target("1,000 of CPython in 200 services: CPU, at 1 pause a second each",
                  measure.percent_of_a_core(service.tracer.pid, two_scrape_periods), "%", at_most=1)
    report.target("  memory, with kernel maps", sum(measure.megabytes(service.tracer.pid)), "MB",
                  at_most=100)
    measure.stop(service.tracer)
    for master in masters:
        master.finish()


def churn(run, report):
    def after(processes):
        subprocess.run(["sh", "-c", 'for i in $(seq $1); do "$0" pause p 0 alloc 8; done', program,
                        str(processes)], check=True)
        return settled_use(service)

    program = shutil.copy(c_program("script.c"), run.folder / "brief")
    service = Server(run, "--exe", program)
    before, now = after(2000), after(10_000)
    counted = service.scrape().sum("pause_seconds_count")
    report.target("12,000 brief processes: pauses missed", 12_000 - counted, at_most=0)
    report.target("after 10,000 more: descriptors gained", now.descriptors - before.descriptors,
                  at_most=0)
    report.target("after 10,000 more: memory gained", now.megabytes - before.megabytes, "MB",
                  at_most=1)
    measure.stop(service.tracer)


def busy_host(run, report):
    starter = ("import os, time\nfor _ in range(1000):\n"
               "    os.waitpid(os.posix_spawn('/bin/ls', ['ls', '-d', '/'], {}), 0)\n"
               "    time.sleep(0.005 - time.monotonic() % 0.005)")
    with Cgroup("pids") as group:
        service = Server(run, "--cgroup", group.path)
        for where, prefix in (("outside", ""), ("inside", f"echo $$ >{group.path}/cgroup.procs; ")):
            cpu = measure.percent_of_a_core(service.tracer.pid, lambda: subprocess.run(
                ["sh", "-c", prefix + 'exec "$@" >/dev/null', "sh", PYTHON, "-c", starter],
                check=True))
            report.target(f"CPU, with 200 programs a second starting {where} the scope", cpu, "%",
                          at_most=1)
        measure.stop(service.tracer)


def main(run, report):
    alone = run.target(measure.bench_program("pauses"))
    tracer, _ = measure.start_gcbpf(run, "-p", alone.pid)
    for count in (10, 100, 1000):
        at_scale(run, report, count, alone)
    measure.stop(tracer)
    real_services(run, report)
    churn(run, report)
    busy_host(run, report)
