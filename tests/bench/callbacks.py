"""Settings for gunicorn. A signal turns on or off what one would write in place of gcbpf.

Each worker answers with the CPU time that it has spent on that.
"""
import collections
import gc
import os
import signal
import time
import traceback

paused_ns = collections.Counter()
stack, started_ns, spent_ns = (), 0, 0


def note(phase, info):
    global stack, started_ns, spent_ns
    entered_ns = time.thread_time_ns()
    if phase == "start":
        stack, started_ns = tuple(traceback.format_stack()), time.monotonic_ns()
    else:
        paused_ns[info["generation"], stack] += time.monotonic_ns() - started_ns
    spent_ns += time.thread_time_ns() - entered_ns


def toggle(*_):
    (gc.callbacks.remove if note in gc.callbacks else gc.callbacks.append)(note)
    os.write(1, b"%d\n" % spent_ns)


def post_worker_init(worker):
    signal.signal(signal.SIGRTMIN, toggle)
