"""A service with a large heap, one of whose handlers collects all of it. For `make demo`."""
import gc
import itertools
import os
import time

catalogue = [{"id": number, "tags": []} for number in range(300_000)]


def search(page):
    return [{"item": item} for item in catalogue[page * 500:(page + 1) * 500]]


def export_report():
    rows = [str(item) for item in catalogue[:1000]]
    gc.collect()
    return rows


end = time.monotonic() + 10
try:
    for request in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count()):
        search(request % 100)
        if request % 80 == 0:
            export_report()
        time.sleep(0.005)
except KeyboardInterrupt:
    pass
os._exit(0)  # as a server does, without collecting its heap first
