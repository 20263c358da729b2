"""A server that keeps a growing cache of sessions, for `make demo`."""
import random
import time


class Session:
    def __init__(self):
        self.requests = [{"session": self} for _ in range(random.randrange(1, 40))]


cache = {}
end = time.monotonic() + 10
try:
    while time.monotonic() < end:
        for _ in range(200):
            cache[random.randrange(20000)] = Session()
        time.sleep(0.005)
except KeyboardInterrupt:
    pass
