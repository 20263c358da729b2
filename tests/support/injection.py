"""Programs whose pauses do a fixed amount of work, and ways to make those pauses longer."""
import contextlib
import ctypes
import fcntl
import os
import signal
import threading
import time

from support.build import go_program, java_classes
from support.examples import example
from support.kernel import EMULATED, Cgroup
from support.paths import JDK

MEGABYTE = 1 << 20


class MarkSweep:
    """`log` is a pipe that it writes to in its pauses, and `folder` holds memory that they read."""
    line, lines = "", 4 if EMULATED else 16

    def __init__(self, run, prefix=(), log=None, folder=None):
        self.target = run.target(*prefix, example("marksweep"), "-n", 500_000,
                                 *(["-l", log] if log else []),
                                 *(["-f", folder / "heap"] if folder else []), "-w")

    def work(self):
        for _ in range(self.lines):
            self.target.ask(self.line)


class Java(MarkSweep):
    lines = 2

    def __init__(self, run, prefix=(), log=None, folder=None, collector="Serial"):
        self.target = run.target(
            *prefix, JDK / "bin/java", "-Xmx128m", f"-XX:+Use{collector}GC", "-XX:-UsePerfData",
            "-XX:ParallelGCThreads=4", *([f"-Xlog:gc:file={log}::filecount=0"] if log else []),
            *([f"-XX:AllocateHeapAt={folder}"] if folder else []),
            "-cp", java_classes("Victim.java"), "Victim")


class ParallelJava(Java):
    def __init__(self, run, **options):
        super().__init__(run, collector="G1", **options)


class Go(MarkSweep):
    line, lines = "dawdle", 2

    def __init__(self, run, prefix=(), log=None, folder=None):
        if folder:
            (folder / "table").write_bytes(bytes(16 * MEGABYTE))
        with open(log or os.devnull, "w") as errors:
            self.target = run.target(
                *prefix, go_program("victim.go"), *([folder / "table"] if folder else []),
                stderr=errors, env={"GOMAXPROCS": "2", "PATH": os.defpath,
                                    "GODEBUG": f"asyncpreemptoff=1,gcpacertrace={int(bool(log))}"})


@contextlib.contextmanager
def repeatedly(action):
    done = threading.Event()

    def loop():
        while not done.is_set():
            action()

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextlib.contextmanager
def cpu_limit(pid, cpus=0.1):
    with Cgroup("cpu") as group:
        group.limit_cpu(cpus)
        group.add(pid)
        yield


@contextlib.contextmanager
def competitors(run, prefix):
    hogs = [run.target(*prefix, "sha1sum", "/dev/zero", ready=None) for _ in range(20)]
    yield
    for hog in hogs:
        hog.kill()


def stop_signals(pid):
    def stop_for_a_while():
        time.sleep(0.02)
        os.kill(pid, signal.SIGSTOP)
        time.sleep(0.3)
        os.kill(pid, signal.SIGCONT)
    return repeatedly(stop_for_a_while)


@contextlib.contextmanager
def freezes(pid):
    def freeze_for_a_while():
        time.sleep(0.02)
        group.set("freezer.state", "FROZEN", "cgroup.freeze", 1)
        time.sleep(0.3)
        group.set("freezer.state", "THAWED", "cgroup.freeze", 0)

    with Cgroup("freezer") as group:
        group.add(pid)
        with repeatedly(freeze_for_a_while):
            yield


class Pipe:
    def __init__(self, path):
        os.mkfifo(path)
        self.fd = os.open(path, os.O_RDWR | os.O_NONBLOCK)

    def fill(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(self.fd, b".")

    def empty(self):
        os.read(self.fd, fcntl.fcntl(self.fd, fcntl.F_GETPIPE_SZ))

    @contextlib.contextmanager
    def full(self, seconds):
        self.fill()
        timer = threading.Timer(seconds, self.empty)
        timer.start()
        yield
        timer.join()
        os.close(self.fd)


def page_out(pid, start, end):
    process_madvise, madv_pageout = 440, 21
    process = os.pidfd_open(pid)
    ctypes.CDLL(None).syscall(process_madvise, process, (ctypes.c_ulong * 2)(start, end - start),
                              ctypes.c_ulong(1), madv_pageout, 0)
    os.close(process)


def evict(pid, folder):
    """Drops a process's mappings of the files in a folder from memory."""
    with open(f"/proc/{pid}/maps") as maps:
        spans = [line.split()[0] for line in maps if str(folder) in line]
    for span in spans:
        start, end = (int(address, 16) for address in span.split("-"))
        with open(f"/proc/{pid}/map_files/{start:x}-{end:x}", "rb") as file:
            os.fsync(file.fileno())
            page_out(pid, start, end)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return spans


@contextlib.contextmanager
def evictions(pid, folder):
    """The disk is slowed too, or handling the faults would take as long as waiting for them."""
    with Cgroup("blkio") as group:
        group.limit_reads(folder, MEGABYTE if EMULATED else 10 * MEGABYTE)
        group.add(pid)
        assert evict(pid, folder)
        yield
