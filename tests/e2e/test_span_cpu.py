"""GC CPU of collectors that work in their spans, against the threads' own CPU clocks."""
import pytest

from support.build import c_program
from support.paths import PYTHON, ROOT

# Its pauses sleep, and move from CPU to CPU.
SLEEPY_PYTHON = """
import gc, os, time
class Sleeper:
    def __del__(self):
        os.sched_setaffinity(0, [cpus[len(times) // 2 % len(cpus)]])
        time.sleep(0.01)
gc.disable()
live, times, cpus = [[] for _ in range(200_000)], [], sorted(os.sched_getaffinity(0))
gc.callbacks.append(lambda phase, info: times.append(time.thread_time_ns()))
print("ready", flush=True)
input()
for _ in range(20):
    sum(range(200_000))
    garbage = Sleeper()
    garbage.itself = garbage
    del garbage
    gc.collect()
print(sum(times[1::2]) - sum(times[::2]), flush=True)
input()
"""
RUBY = """
kept = Array.new(100_000)
$stdout.sync = true
GC.start
puts "ready"
gets
before = GC.total_time
1_000_000.times { |i| kept[i % kept.size] = ["item #{i}"] }
puts GC.total_time - before
gets
"""


def assert_cpu_agrees(run, *command):
    target = run.target(*command)
    tracer = run.trace("-p", target.pid, "--json")
    own_ns = int(target.ask())
    process = tracer.stop().process
    assert process["cost"]["gc_cpu_ns"] == pytest.approx(own_ns, rel=0.1)
    return process


def test_cpython_is_not_charged_for_sleep(run):
    process = assert_cpu_agrees(run, PYTHON, "-c", SLEEPY_PYTHON)
    assert process["pauses"]["sum_ns"] - process["cost"]["gc_cpu_ns"] >= 20 * 9_000_000


def test_ruby(run):
    assert_cpu_agrees(run, "ruby", "--disable-gems", "-e", RUBY)


def test_spans_that_overlap_and_compete_for_one_cpu(run):
    process = assert_cpu_agrees(run, c_program(ROOT / "tests/programs/overlapping.c"))
    assert process["pauses"]["sum_ns"] > process["cost"]["gc_cpu_ns"] / 3
