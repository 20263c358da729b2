"""A service that handles RATE requests a second. See service.py in the folder above."""
import collections
import gc
import hashlib
import os
import time

RATE, KEPT, BASKET, LINGER, AMOUNT = (int(os.environ[name]) for name in
                                      ("RATE", "KEPT", "BASKET", "LINGER", "AMOUNT"))
FAULT = None if "CURED" in os.environ else os.environ["FAULT"]
BLOCK = bytes(20_000)


class Connection:
    def __init__(self):
        self.on_error, self.is_open = self.close, True

    def close(self):
        self.on_error, self.is_open = None, False
        hashlib.sha256(BLOCK)

    def __del__(self):
        if self.is_open:
            self.close()


def tidy_up():
    gc.collect()


def handle(number):
    basket = [[] for _ in range(BASKET)]
    if FAULT == "explicit" and number % AMOUNT == 0:
        tidy_up()
    if FAULT == "leak":
        catalogue.append([[] for _ in range(AMOUNT)])
    if os.environ["FAULT"] == "cycles":
        for _ in range(AMOUNT):
            parent = []
            parent.append([parent if FAULT else None])
    if os.environ["FAULT"] == "finalizers":
        for _ in range(AMOUNT):
            connection = Connection()
            if not FAULT:
                connection.close()
    recent.append(basket)


gc.disable()
catalogue = [[number] for number in range(KEPT)]
recent = collections.deque(maxlen=LINGER)
gc.collect()
gc.enable()
exec(os.environ.get("STATEMENTS", ""))
print("ready", flush=True)
for request in range(1 << 60):
    due = time.monotonic() + 1 / RATE
    handle(request)
    time.sleep(max(due - time.monotonic(), 0))
