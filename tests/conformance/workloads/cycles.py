"""Makes reference cycles. With "log" as its argument, it logs each collection to stderr.

With $GAPS it times each collection by gc.callbacks. That clock also holds four traps and the calls
of the callbacks, so the collections are made long. Otherwise it keeps the defaults, as most
programs do, and a collection is a gap after which the count of allocations has started afresh.
"""
import gc
import json
import os
import sys
import time

clock = time.monotonic_ns
is_watched = "GAPS" in os.environ
gaps, callbacks = [], []


def note(phase, info):
    callbacks.append(clock())


def work(rounds):
    kept, last = [], clock()
    for number in range(rounds):
        for left in range(20000, -1, -1):
            ring = [{"name": str(number) * 3, "score": sum(range(40))}]
            ring.append(ring)
            kept.append(ring)
            if not left and number % 8 == 7:
                gc.collect()
            now = clock()
            if now - last > 2000 and (is_watched or gc.get_count()[0] < 10):
                gaps.append(last)
                gaps.append(now)
            last = now
        del kept[:-60000]


def lengths(edges):
    return [end - start for start, end in zip(edges[::2], edges[1::2])]


def change(key, before):
    return [new[key] - old[key] for old, new in zip(before, gc.get_stats())]


gc.disable()
if is_watched:
    gc.callbacks.append(note)
    gc.set_threshold(80000, 3, 1)
print("ready", flush=True)
for line in sys.stdin:
    before = gc.get_stats()
    gc.set_debug(gc.DEBUG_STATS if "log" in sys.argv else 0)
    gc.enable()
    work(int(line))
    gc.disable()
    gc.set_debug(0)
    generations = change("collections", before)
    if is_watched:
        with open(os.environ["GAPS"], "w") as file:
            file.writelines(f"{start} {end}\n" for start, end in zip(gaps[::2], gaps[1::2]))
    pauses = lengths(callbacks) or sorted(lengths(gaps), reverse=True)[:sum(generations)]
    print(json.dumps({"pauses_ns": pauses, "generations": generations,
                      "collected": sum(change("collected", before))}), flush=True)
    gaps.clear()
    callbacks.clear()
