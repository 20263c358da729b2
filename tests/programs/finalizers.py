"""For each line "N MS", collects N times with a finalizer that waits MS milliseconds.

It answers with the nanoseconds of each collection, by gc.callbacks.
"""
import gc
import sys
import time


class Connection:
    def __init__(self, seconds):
        self.seconds, self.cycle = seconds, self

    def __del__(self):
        if self.seconds:
            time.sleep(self.seconds)


times = []
gc.disable()
gc.callbacks.append(lambda phase, info: times.append(time.perf_counter_ns()))
print("ready", flush=True)
for line in sys.stdin:
    count, ms = map(int, line.split())
    for _ in range(count):
        Connection(ms / 1000)
        gc.collect(0)
    print(*(end - start for start, end in zip(times[::2], times[1::2])), flush=True)
    times.clear()
