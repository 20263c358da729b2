"""A Flask application with a large heap. Requests keep enough alive to start full collections."""
import collections
import gc
import os
import time

import flask

app = flask.Flask(__name__)
catalogue = [[number] for number in range(int(os.environ["SHOP_ITEMS"]))]
sessions = collections.deque(maxlen=50)
log = os.open(os.environ["SHOP_LOG"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
started_ns = 0


def note_collection(phase, info):
    global started_ns
    if phase == "start":
        started_ns = time.monotonic_ns()
    elif info["generation"] == 2:
        os.write(log, b"%d %d\n" % (started_ns, time.monotonic_ns()))


@app.route("/")
def buy():
    sessions.append([[] for _ in range(int(os.environ["SHOP_BASKET"]))])
    return "ok"


@app.route("/search")
def search():
    sessions.append([{"tags": []} for _ in range(5 * int(os.environ["SHOP_BASKET"]))])
    return "ok"


@app.route("/export")
def export():
    gc.collect()
    return "ok"


gc.callbacks.append(note_collection)
