"""Large targets, recordings and fleets, each against one of a tenth the size."""
import http.server
import os
import queue
import resource
import shutil
import statistics
import subprocess
import threading
import time

import bench_scrape
import bench_stack_recording
import large_go
import measure
from support.browser import Browser
from support.build import c_program, java_classes
from support.paths import GCBPF, JDK, ROOT
from support.prometheus import Server, request
from support.recordings import write_messages

HOTSPOT_JOB = """
    usdt:{0}:hotspot:gc__begin {{ @start = nsecs; }}
    usdt:{0}:hotspot:gc__end {{ @hist = hist(nsecs - @start); }}"""
GO_JOB = """
    uprobe:{0}:runtime.stopTheWorldWithSema {{ @start = nsecs; }}
    uprobe:{0}:runtime.startTheWorldWithSema {{ @hist = hist(nsecs - @start); }}"""


def children_cpu_ms():
    return 1000 * sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def show(report, what, sizes):
    """`sizes` has the figures of the smaller and of the larger, each as {(name, unit): value}."""
    for name, unit in next(iter(sizes.values())):
        report.growth(f"{what}: {name}", unit,
                      {size: figures[name, unit] for size, figures in sizes.items()})


def medians(rounds):
    return {key: statistics.median(each[key] for each in rounds) for key in rounds[0]}


def attach(run, target, job):
    """Ten collections under each tracer."""
    def under(tracer):
        for _ in range(10):
            target.ask()
        time.sleep(1.1)  # for one interval to end
        megabytes = measure.megabytes(tracer.pid)[0]
        measure.stop(tracer)
        measure.let_the_kernel_settle()
        return megabytes

    def ours():
        before = children_cpu_ms()
        tracer, start_ms = measure.start_gcbpf(run, "-p", target.pid)
        megabytes = under(tracer)
        return {("until tracing", "ms"): start_ms, ("CPU in all", "ms"): children_cpu_ms() - before,
                ("memory", "MB"): megabytes}

    return (medians([ours() for _ in range(3)]),
            under(measure.start_bpftrace(run, target.pid, job)[0]))


def show_attaching(report, what, results):
    show(report, what, {size: ours for size, (ours, _) in results.items()})
    for size, (ours, peer_megabytes) in results.items():
        report.target(f"{what.format(f'{size:,}')}: bpftrace's memory against gcbpf's",
                      peer_megabytes / ours["memory", "MB"], "x", at_least=4)


def threads(run, report):
    classes, results = java_classes(ROOT / "tests/bench/Crowd.java"), {}
    for count in (200, 2000):
        target = run.target(JDK / "bin/java", "-XX:+UseG1GC", "-Xmx64m", "-cp", classes, "Crowd",
                            count)
        results[count] = attach(run, target, HOTSPOT_JOB.format(JDK / "lib/server/libjvm.so"))
        target.finish()
    show_attaching(report, "a JVM of {} threads", results)
    report.target("the larger is traced after", results[2000][0]["until tracing", "ms"], "ms",
                  at_most=250)


def binaries(run, report):
    results = {}
    for program in map(large_go.program, (30, 300)):
        target = run.target(program)
        results[program.stat().st_size >> 20] = attach(run, target, GO_JOB.format(program))
        target.finish()
    show_attaching(report, "a Go binary of {} MB", results)


def command(run, *arguments):
    def once():
        before = children_cpu_ms()
        subprocess.run(["/usr/bin/time", "-f", "%M", "-o", peak, GCBPF, *arguments], check=True,
                       stdout=subprocess.DEVNULL)
        return {("CPU", "ms"): children_cpu_ms() - before,
                ("memory", "MB"): int(peak.read_text()) / 1024}

    peak = run.folder / "peak"
    return medians([once() for _ in range(3)])


def opening(browser, page):
    browser.call("Performance.enable", timeDomain="threadTicks")
    browser.open(page.as_uri())
    browser.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    assert not browser.problems
    metrics = {each["name"]: each["value"]
               for each in browser.call("Performance.getMetrics")["metrics"]}
    browser.call("Performance.disable")
    return {("size", "kB"): page.stat().st_size / 1024,
            ("Chromium's CPU to open it", "ms"): 1000 * metrics["TaskDuration"]}


def recordings(run, report):
    """bench_stack_recording has the hour's time in each form."""
    (_, path), = bench_stack_recording.record(run, ["spans,allocs"])
    files = {minutes: write_messages(run.folder / f"{minutes}.rec",
                                     bench_stack_recording.repeated(path, 60 * minutes))
             for minutes in (6, 60)}
    show(report, "the page of {} minutes with stacks",
         {minutes: command(run, "report", file, "--html", "-o", file.with_suffix(".html"))
          for minutes, file in files.items()})
    browser = Browser(run.folder / "browser")
    try:
        show(report, "the page of {} minutes",
             {minutes: medians([opening(browser, file.with_suffix(".html")) for _ in range(3)])
              for minutes, file in files.items()})
    finally:
        browser.close()


class Sink(http.server.BaseHTTPRequestHandler):
    """Takes pushes, and tells when each request came."""
    arrivals = queue.SimpleQueue()

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()
        self.arrivals.put(time.monotonic())


def exporting(run, program, targets, url):
    def cpu_ms(server, export):
        for target in targets:
            target.ask(bench_scrape.WORK)
        before = measure.cpu_seconds(server.tracer.pid)
        export()
        return 1000 * (measure.cpu_seconds(server.tracer.pid) - before)

    def scrape():
        assert request(server.address, "/metrics", Accept_Encoding="gzip").status == 200
        time.sleep(1)  # what it reads after a drain counts too

    def push():
        since = time.monotonic()
        while Sink.arrivals.get(timeout=30) < since:
            pass
        time.sleep(1)  # for its further requests

    figures = {}
    for name, export, options in (("scrape", scrape, ()), ("push", push, ("--otlp", url))):
        # One owner gets at most a quarter of the limit.
        server = Server(run, "--exe", program, "--max-services", 10_000, *options,
                        env={**os.environ, "OTEL_METRIC_EXPORT_INTERVAL": "2500"})
        rounds = [cpu_ms(server, export) for _ in range(4)]
        figures[f"CPU for a {name}", "ms"] = statistics.median(rounds[1:])
        figures[f"memory after a {name}", "MB"] = measure.megabytes(server.tracer.pid)[0]
        assert server.scrape().sum("services") == len(targets)
        server.tracer.stop()
    return figures


def services(run, report):
    program, targets, sizes = shutil.copy(c_program("script.c"), run.folder / "program"), [], {}
    with http.server.HTTPServer(("127.0.0.1", 0), Sink) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        for count in (200, 2000):
            targets += [run.target(program, env={"OTEL_SERVICE_NAME": f"service{number}"})
                        for number in range(len(targets), count)]
            sizes[count] = exporting(run, program, targets, f"http://127.0.0.1:{sink.server_port}")
        sink.shutdown()
    show(report, "{} services", sizes)


def main(run, report):
    for part in (threads, binaries, recordings, services):
        part(run, report)
