"""Makes reference cycles, and times each collection with gc.callbacks."""
import gc
import json
import sys
import time

clock = time.perf_counter_ns
starts, ends, generations, collected = [], [], [], []


def note(phase, info):
    if phase == "start":
        starts.append(clock())
    else:
        ends.append(clock())
        generations.append(info["generation"])
        collected.append(info["collected"])


def work(rounds):
    kept = []
    for number in range(rounds):
        for _ in range(20000):
            ring = [{"name": str(number) * 3, "score": sum(range(40))}]
            ring.append(ring)
            kept.append(ring)
        del kept[:-60000]
        if number % 8 == 7:
            gc.collect()


gc.disable()
gc.callbacks.append(note)
print("ready", flush=True)
for line in sys.stdin:
    gc.enable()
    work(int(line))
    gc.disable()
    pauses = sorted(end - start for start, end in zip(starts, ends))
    print(json.dumps({"pauses": len(pauses), "pause_ns": sum(pauses),
                      "median_ns": pauses[len(pauses) // 2] if pauses else None,
                      "generations": generations, "collected": sum(collected)}), flush=True)
    for notes in (starts, ends, generations, collected):
        notes.clear()
