"""Real servers at full load: alone, under gcbpf, and under the tool that one would use instead.

The server has one core, and wrk and gcbpf share another. So what a new gcbpf does in its first
second stays out of the turns, and its settled CPU is counted apart. GCBPF_BENCH_SERVERS=pattern
chooses servers by name, and GCBPF_BENCH_SECONDS sets how long the turns on each last in all.
"""
import collections
import contextlib
import functools
import os
import re
import signal
import statistics
import subprocess
import threading
import time
from pathlib import Path

import measure
import traps
from findings.test_healthy_scripts import SERVERS, is_listening
from servers import etcd
from servers.test_servers import tomcat
from support.paths import JDK
from support.processes import process_cpu_seconds, wait_for
from support.prometheus import request

SECONDS = float(os.environ.get("GCBPF_BENCH_SECONDS", 60))
WARM_SECONDS = 35  # in all; gcbpf reads a process more often in its first half minute
SETTLE_SECONDS, TURN_SECONDS, SAMPLED_SECONDS = 0.25, 1, 6
FEWEST_ROUNDS = 6  # that give a 95% interval
MOST_PERCENT = 0.5
CORES = sorted(os.sched_getaffinity(0))
BESIDE = "taskset", "-c", str(CORES[0])
SUMMARY = """
function done(summary, latency)
    local errors = summary.errors
    print(summary.requests, summary.duration, latency:percentile(99),
          errors.connect + errors.write + errors.status)
end
"""
Turn = collections.namedtuple("Turn", "per_second p99_ms")


@contextlib.contextmanager
def on_the_servers_core():
    os.sched_setaffinity(0, CORES[-1:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


class Subject:
    """A subclass starts the server, and sets `server` and `port`. Its `peer` is the other tool."""
    peer_name, path, wrk_settings = None, "/", ""

    def __init__(self, run):
        self.run, self.name = run, type(self).__name__
        with on_the_servers_core():
            self.start()
        self.script = run.folder / f"{self.name}.lua"
        self.script.write_text(self.wrk_settings + SUMMARY)

    def start_script(self, name, **options):
        self.port = etcd.free_port()
        self.server = self.run.target(*SERVERS[name](self.port), ready=None, cwd=self.run.folder,
                                      **options)
        wait_for(lambda: is_listening(self.port), name)

    @property
    def workers(self):
        return measure.children(self.server.pid)

    def load(self, seconds):
        """wrk takes only whole seconds, so a signal ends it."""
        wrk = subprocess.Popen(
            [*BESIDE, "wrk", "-t1", "-c4", "-d60", "-s", self.script,
             f"http://127.0.0.1:{self.port}{self.path}"], stdout=subprocess.PIPE, text=True)
        wait_for(lambda: wrk.poll() or len(os.listdir(f"/proc/{wrk.pid}/task")) > 1, "wrk")
        time.sleep(seconds)
        wrk.send_signal(signal.SIGINT)
        requests, us, p99_us, errors = map(float, wrk.communicate()[0].splitlines()[-1].split())
        assert not errors
        return Turn(requests / us * 1e6, p99_us / 1000)

    def trace(self, *options):
        return self.run.trace("-p", self.server.pid, *options, prefix=(*BESIDE, "nice"))

    @contextlib.contextmanager
    def gcbpf(self):
        tracer = self.trace()
        yield
        tracer.stop()

    def turn(self, tool):
        with tool():
            self.load(SETTLE_SECONDS)
            return self.load(TURN_SECONDS)


class Tomcat(Subject):
    peer_name = "Flight Recorder"

    def start(self):
        self.server, self.port = tomcat(
            self.run, "Billing", "-XX:+UseG1GC", "-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch",
            f"-Djava.io.tmpdir={self.run.folder}")

    def jcmd(self, *words):
        subprocess.run([JDK / "bin/jcmd", "-J-XX:TieredStopAtLevel=1", str(self.server.pid),
                        *words], check=True, stdout=subprocess.DEVNULL)

    @contextlib.contextmanager
    def peer(self):
        self.jcmd("JFR.start", "name=peer", "settings=default")
        yield
        self.jcmd("JFR.stop", "name=peer")


class Etcd(Subject):
    peer_name, path = "the execution trace", "/v3/kv/range"
    wrk_settings = f"wrk.method = 'POST'\nwrk.body = '{etcd.body(key='key', range_end='kez')}'"

    def start(self):
        store = etcd.Etcd(self.run, "--enable-pprof")
        self.server, self.port = store.server, store.port
        for number in range(50):
            store.call("put", key=f"key{number}", value="v" * 200)

    @contextlib.contextmanager
    def peer(self):
        answers = []
        # etcd 3.4 ends this path with a space.
        path = f"/debug/pprof/trace%20?seconds={SETTLE_SECONDS + TURN_SECONDS + 0.3}"
        reader = threading.Thread(
            target=lambda: answers.append(request(f"127.0.0.1:{self.port}", path)))
        reader.start()
        yield
        reader.join()
        assert answers[0].body.startswith(b"go 1.")


class Gunicorn(Subject):
    peer_name = "gc.callbacks"

    def start(self):
        settings = Path(__file__).with_name("callbacks.py")
        self.start_script("gunicorn", env={**os.environ, "GUNICORN_CMD_ARGS": f"-c {settings}"})
        self.own_percents = []

    def toggle(self):
        """The workers' seconds in callbacks so far, and of CPU."""
        for worker in self.workers:
            os.kill(worker, signal.SIGRTMIN)
        return (sum(int(self.server.hear()) for _ in self.workers) / 1e9,
                sum(map(process_cpu_seconds, self.workers)))

    @contextlib.contextmanager
    def peer(self):
        before = self.toggle()
        yield
        spent, cpu = (now - then for now, then in zip(self.toggle(), before))
        self.own_percents.append(100 * spent / cpu)


class Express(Subject):
    def start(self):
        self.start_script("express")


class Puma(Subject):
    def start(self):
        self.start_script("puma")


def direct_cost(subject, tracer, report):
    """In probes and in gcbpf, in percent of the server's core. This resolves 0.05%."""
    def work():
        return measure.percent_of_a_core(tracer.pid, lambda: subject.load(SAMPLED_SECONDS))

    pids = ",".join(map(str, (subject.server.pid, *subject.workers)))
    subject.load(1)
    own, sampled = traps.sampled(subject.run, pids, work)
    tracer.stop()
    in_probes = 100 * sampled.trap_ns / sampled.cpu_ns
    tracer = subject.trace("--json")
    subject.load(2)
    pauses = sum(process["pauses"]["count"] for process in tracer.stop().totals["processes"])
    report.figure(f"{subject.name}: pauses a second", pauses / 2)
    report.figure("  time in probes, of the server's CPU", in_probes, "%")
    report.figure("  gcbpf's own CPU, of a core", own, "%")
    report.target(f"{subject.name}: both", in_probes + own, "%", at_most=MOST_PERCENT)
    return in_probes, own


def rounds_of_turns(subject, tools):
    """Each tool's turns. The order rotates, so that none always follows the same one."""
    turns, order = {name: [] for name in tools}, collections.deque(tools)
    end = time.monotonic() + SECONDS
    while time.monotonic() < end or len(turns["alone"]) < FEWEST_ROUNDS:
        for name in order:
            turns[name].append(subject.turn(tools[name]))
        order.rotate()
    return turns


def compare(subject, in_probes, own_cpu, report):
    name, tools = subject.name, {"alone": contextlib.nullcontext, "gcbpf": subject.gcbpf}
    if subject.peer_name:
        tools[subject.peer_name] = subject.peer
        subject.turn(subject.peer)  # its first start has work of its own
    subject.load(2)
    turns = rounds_of_turns(subject, tools)
    alone, losses = turns.pop("alone"), {}
    report.figure(f"{name} alone, median of {len(alone)} turns: requests a second",
                  statistics.median(turn.per_second for turn in alone))
    report.figure("  p99", statistics.median(turn.p99_ms for turn in alone), "ms")
    for tool, own in turns.items():
        losses[tool] = [100 - 100 * it.per_second / base.per_second for it, base in zip(own, alone)]
        delays = [100 * it.p99_ms / base.p99_ms - 100 for it, base in zip(own, alone)]
        show = (functools.partial(report.noisy_target, at_most=MOST_PERCENT) if tool == "gcbpf"
                else report.noisy_figure)
        show(f"{name} under {tool}: throughput falls by", losses[tool], "%")
        show(f"{name} under {tool}: p99 rises by", delays, "%")
    if subject.peer_name:
        report.noisy_target(f"{name}: gcbpf's loss and CPU, less half the other's loss",
                            [ours + own_cpu - theirs / 2 for ours, theirs in zip(*losses.values())],
                            "%", at_most=0)
    if isinstance(subject, Gunicorn):
        in_callbacks = statistics.mean(subject.own_percents[1:])
        report.figure("  time in the callbacks, of the server's CPU", in_callbacks, "%")
        report.target(f"{name}: that against gcbpf's probes and CPU",
                      in_callbacks / (in_probes + own_cpu), "x", at_least=2)


def main(run, report):
    subjects = [kind(run) for kind in Subject.__subclasses__()
                if re.search(os.environ.get("GCBPF_BENCH_SERVERS", ""), kind.__name__, re.I)]
    tracers = [subject.trace() for subject in subjects]
    for subject in subjects:
        subject.load(WARM_SECONDS / len(subjects))
    directs = [direct_cost(*pair, report) for pair in zip(subjects, tracers)]
    for subject, direct in zip(subjects, directs):
        compare(subject, *direct, report)
