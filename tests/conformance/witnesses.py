"""What the harness does beside a running workload, each on a thread of its own."""
import bisect
import contextlib
import os
import threading
import time
from pathlib import Path

HOLDS, HOLD_SECONDS = 3, 0.1


def thread_files(pid, name):
    """The text of /proc/PID/task/*/NAME, by thread."""
    texts = {}
    for task in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            texts[task.name] = (task / name).read_text()
    return texts


class Witness(threading.Thread):
    """Calls step() now and then within a `with`, and once at each end of it."""
    period = 0.01

    def __init__(self):
        super().__init__(daemon=True)
        self.done = threading.Event()

    def run(self):
        while not self.done.wait(self.period):
            self.step()

    def __enter__(self):
        self.step()
        self.start()
        return self

    def __exit__(self, *exception):
        self.done.set()
        self.join()
        self.step()


class Preemption(Witness):
    """The kernel's account of how long a process's threads, and the machine, waited for a CPU."""
    period = 0.02

    def __init__(self, pid):
        super().__init__()
        self.pid, self.waited, self.samples = pid, {}, []

    def step(self):
        before = time.time_ns()
        for thread, text in thread_files(self.pid, "schedstat").items():
            self.waited[thread] = int(text.split()[1])
        stolen_ticks = int(Path("/proc/stat").read_text().split()[8])
        self.waited["steal"] = stolen_ticks * 10**9 // os.sysconf("SC_CLK_TCK")
        self.samples.append((before, time.time_ns(), sum(self.waited.values())))

    def at_most_ns(self, start, end):
        first = bisect.bisect(self.samples, start, key=lambda sample: sample[1]) - 1
        last = bisect.bisect(self.samples, end, key=lambda sample: sample[0])
        return self.samples[min(last, len(self.samples) - 1)][2] - self.samples[max(first, 0)][2]


class SlowReader(Witness):
    """Makes the pipe gc.pipe, and copies it to the end of gc.log."""
    period = 0.002

    def __init__(self, folder):
        super().__init__()
        os.mkfifo(folder / "gc.pipe")
        self.pipe = os.open(folder / "gc.pipe", os.O_RDWR | os.O_NONBLOCK)
        self.log = (folder / "gc.log").open("ab", buffering=0)
        self.lock = threading.Lock()
        self.writer, self.holds = None, 0

    def __exit__(self, *exception):
        super().__exit__(*exception)
        os.close(self.pipe)
        self.log.close()

    def drain(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.log.write(os.read(self.pipe, 1 << 16).replace(b"\0", b""))

    def fill(self):
        for size in (4096, 1):
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(self.pipe, bytes(size))

    def step(self):
        with self.lock:
            if not self.writer:
                self.drain()
            elif any("pipe_write" in at for at in thread_files(self.writer, "wchan").values()):
                time.sleep(HOLD_SECONDS)
                self.holds += 1
                self.drain()
                if self.holds < HOLDS:
                    self.fill()
                else:
                    self.writer = None

    @contextlib.contextmanager
    def blocking(self, pid):
        """Keeps the pipe full, until it has held up HOLDS of the process's writes."""
        with self.lock:
            self.writer = pid
            self.fill()
        yield
        with self.lock:
            self.writer = None
            self.drain()
        assert self.holds, "the runtime wrote nothing to its log"
