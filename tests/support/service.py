"""What a running `gcbpf serve` holds."""
import collections
import re
import time
from pathlib import Path

from support.kernel import lasting_descriptors, map_entries

Use = collections.namedtuple("Use", "megabytes descriptors map_entries")


def settled_use(server):
    """After scrapes, at which it lets go of the processes that have exited."""
    for _ in range(3):
        time.sleep(0.3)
        server.scrape()
    pid = server.tracer.pid
    private = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return Use(int(private[1]) / 1024, lasting_descriptors(pid), map_entries(pid))
