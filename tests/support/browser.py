"""Headless Chromium, driven over its DevTools pipe."""
import base64
import json
import os
import select
import shutil
import signal
import subprocess

from support.processes import PATIENCE, wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--remote-debugging-pipe"]


class Browser:
    """One tab. `problems` gathers its errors and warnings, and `requests` what it asked for."""

    def __init__(self, folder):
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium takes commands on descriptor 3 and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh",
             shutil.which("chromium"), *FLAGS, *sandbox, f"--user-data-dir={folder}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True)
        self.unread, self.calls, self.session = b"", 0, {}
        self.problems, self.requests = [], []
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium is silent"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium ended"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def call(self, method, **parameters):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.calls:
            event, details = answer.get("method"), answer.get("params")
            if event == "Network.requestWillBeSent":
                self.requests.append(details["request"]["url"])
            elif event in ("Runtime.exceptionThrown", "Log.entryAdded") or (
                    event == "Runtime.consoleAPICalled" and details["type"] != "log"):
                self.problems.append(details)
        assert "error" not in answer, answer
        return answer["result"]

    def evaluate(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def open(self, url, width=1200, scheme="light"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        # By way of a blank page, since a URL that differs only after "#" would load nothing.
        self.load("about:blank")
        self.problems.clear()
        self.requests.clear()
        self.load(url)

    def navigate(self, method, **parameters):
        def has_loaded():
            try:
                return self.evaluate("!window.isOld && document.readyState === 'complete'")
            except AssertionError:  # the old page went away beneath the question
                return False
        # A page that comes back from the cache is new again.
        self.evaluate("window.isOld = true; onpageshow = event => { isOld = !event.persisted; }; 0")
        self.call(method, **parameters)
        wait_for(has_loaded, "the page to load")

    def load(self, url):
        self.navigate("Page.navigate", url=url)

    def go_back(self):
        history = self.call("Page.getNavigationHistory")
        self.navigate("Page.navigateToHistoryEntry",
                      entryId=history["entries"][history["currentIndex"] - 1]["id"])

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r}).innerText")

    def box(self, selector):
        return self.evaluate(
            f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")

    def mouse(self, action, x, y):
        """`action` is "Moved", "Pressed" or "Released"."""
        self.call("Input.dispatchMouseEvent", type=f"mouse{action}", x=x, y=y,
                  button="none" if action == "Moved" else "left", clickCount=1)

    def click(self, x, y):
        for action in ("Moved", "Pressed", "Released"):
            self.mouse(action, x, y)

    def press(self, *keys):
        for key in keys:
            for kind in ("keyDown", "keyUp"):
                self.call("Input.dispatchKeyEvent", type=kind, key=key,
                          windowsVirtualKeyCode={"Tab": 9, "Enter": 13}.get(key, 0),
                          text="\r" if (kind, key) == ("keyDown", "Enter") else "")

    def pdf(self):
        return base64.b64decode(self.call("Page.printToPDF")["data"])

    def screenshot(self, path):
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        shot = self.call("Page.captureScreenshot", captureBeyondViewport=True,
                         clip={**size, "scale": 1})
        path.write_bytes(base64.b64decode(shot["data"]))
