"""A server under a steady load. Each line of stdin is how much to allocate in each of 300 ticks."""
import sys
import time

kept = [None] * 20_000
print("ready", flush=True)
for line in sys.stdin:
    start, at = time.monotonic(), 0
    for tick in range(1, 301):
        for at in range(at, at + 1000 * int(line)):
            ring = kept[at % len(kept)] = [at]
            ring.append(ring)
        time.sleep(max(0, start + tick / 100 - time.monotonic()))
    print("done", flush=True)
