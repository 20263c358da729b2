"""Targets and tracers that a test or benchmark starts."""
import contextlib
import json
import os
import select
import signal
import subprocess
import threading
import time

from support.paths import GCBPF

PATIENCE = float(os.environ.get("GCBPF_TEST_PATIENCE", 60))


def wait_for(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def process_cpu_seconds(pid):
    return time.clock_gettime(~pid << 3 | 2)


class Target(subprocess.Popen):
    """A program that takes lines on stdin and answers on stdout."""

    def __init__(self, command, **options):
        super().__init__([str(word) for word in command], stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE, bufsize=0, **options)

    def say(self, line=""):
        self.stdin.write(f"{line}\n".encode())

    def has_said(self, seconds=0):
        readable = select.poll()
        readable.register(self.stdout, select.POLLIN)
        return bool(readable.poll(seconds * 1000))

    def hear(self):
        assert self.has_said(PATIENCE), "the target does not answer"
        return self.stdout.readline().decode().rstrip("\n")

    def ask(self, line=""):
        self.say(line)
        return self.hear()

    def finish(self):
        """Closes its stdin, and returns the rest of its output."""
        return self.communicate(timeout=PATIENCE)[0].decode()


def terminal_into(path):
    """An open terminal. What it is sent is copied to the file."""
    screen, device = os.openpty()

    def copy():
        with open(screen, "rb", 0) as shown, path.open("wb", 0) as file:
            with contextlib.suppress(OSError):
                while data := shown.read(65536):
                    file.write(data)

    threading.Thread(target=copy, daemon=True).start()
    return open(device, "w")


class Tracer(subprocess.Popen):
    """gcbpf, with its output in files so that no pipe can fill.

    With `progress`, stderr gets there through a terminal, so that gcbpf shows its progress.
    """

    def __init__(self, arguments, stem, prefix=(), progress=False, **options):
        self.out_path, self.err_path = stem.with_suffix(".out"), stem.with_suffix(".err")
        options.setdefault("stdin", subprocess.DEVNULL)
        with self.out_path.open("w") as out, self.err_path.open("w") as err:
            if progress:
                options["env"] = {**os.environ, "TERM": "xterm"}
            with terminal_into(self.err_path) if progress else err as stderr:
                super().__init__([str(word) for word in (*prefix, GCBPF, *arguments)],
                                 stdout=out, stderr=stderr, **options)

    @property
    def out(self):
        return self.out_path.read_text()

    @property
    def err(self):
        return self.err_path.read_text()

    @property
    def lines(self):
        """The complete JSON lines so far. A command's own output may lie between them."""
        return [json.loads(line) for line in self.out.split("\n")[:-1] if line.startswith('{"')]

    def await_err(self, text):
        wait_for(lambda: text in self.err or self.poll() is not None, f"gcbpf to say {text}")
        assert text in self.err, self.err

    def finish(self, status=0):
        """Waits for it to end by itself."""
        assert self.wait(PATIENCE) == status, self.err
        return self

    def stop(self, status=0):
        self.send_signal(signal.SIGINT)
        return self.finish(status)

    @property
    def totals(self):
        final = self.lines[-1]
        assert final["final"] and final["lost"] == 0, self.err
        return final

    @property
    def process(self):
        """The totals of the only process."""
        (process,) = self.totals["processes"]
        return process


class Processes:
    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in reversed(self.started):
            try:
                os.killpg(process.pid, signal.SIGKILL)  # a group of its own, made below
            except ProcessLookupError:
                pass
            process.wait()
            for pipe in filter(None, (process.stdin, process.stdout)):
                pipe.close()

    def target(self, *command, ready="ready", **options):
        """Starts a program, and waits for its first line unless `ready` is None."""
        self.started.append(target := Target(command, start_new_session=True, **options))
        assert ready is None or target.hear() == ready
        return target

    def gcbpf(self, *arguments, **options):
        stem = self.folder / f"gcbpf{len(self.started)}"
        self.started.append(tracer := Tracer(arguments, stem, start_new_session=True, **options))
        return tracer

    def trace(self, *arguments, **options):
        """Starts gcbpf, and waits until it is tracing."""
        tracer = self.gcbpf(*arguments, **options)
        tracer.await_err("Tracing")
        return tracer


def spans(process, kind="pause"):
    """The spans of one type in a process's JSON, by their path joined with "/"."""
    return {"/".join(span["path"]): span for span in process["spans"] if span["type"] == kind}


def counts(process, kind="pause"):
    return {path: span["count"] for path, span in spans(process, kind).items()}
