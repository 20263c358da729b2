"""gcbpf's output fails or is not read, and the command comes to no harm."""
import contextlib
import fcntl
import json
import os
import pty
import re
import signal
import subprocess
import termios
import threading
from pathlib import Path

import pytest

from support.build import c_program
from support.kernel import is_patched
from support.paths import GCBPF
from support.processes import PATIENCE, counts, terminal_into, wait_for
from support.recordings import gcbpf, made_up, report

WRITERS = [["-i", "0.02"], ["log"], ["record", "--force"]]


def start(run, *arguments, **options):
    process = subprocess.Popen([str(word) for word in (GCBPF, *arguments)], start_new_session=True,
                               **options)
    run.started.append(process)
    return process


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


@contextlib.contextmanager
def stalled_pipe():
    """The two ends of a pipe that is full of newlines."""
    reading, writing = os.pipe()
    os.write(writing, b"\n" * fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ))
    with open(reading, "rb") as reader, open(writing, "wb") as writer:
        yield reader, writer


@contextlib.contextmanager
def terminal():
    """Its keyboard and its device. What it shows is read and thrown away."""
    keyboard, device = pty.openpty()

    def discard():
        with contextlib.suppress(OSError):
            while os.read(keyboard, 65536):
                pass

    threading.Thread(target=discard, daemon=True).start()
    try:
        yield keyboard, device
    finally:
        os.close(device)
        os.close(keyboard)


def forking(marker):
    """Once it has a line on stdin, it starts twenty programs, makes the marker and waits."""
    return ["--", "sh", "-c", 'read go; for i in $(seq 20); do "$0" sleep 20000 pause p 1; done; '
            'touch "$1"; exec sleep 600', c_program("script.c"), marker]


@pytest.mark.parametrize("arguments", [*(words + ["-o", "/dev/full"] for words in WRITERS),
                                       ["top", "-i", "0.02"]], ids=str)
def test_a_write_error_detaches_and_waits_for_the_command(run, tmp_path, arguments):
    marker, said = tmp_path / "finished", tmp_path / "said"
    with open("/dev/full", "w") as full, said.open("w") as err:
        tracer = start(run, *arguments, "--", "sh", "-c",
                       '"$0" repeat 6000 pause p 1 sleep 10000 done & read go; kill $!; touch "$1"',
                       c_program("script.c"), marker,
                       stdin=subprocess.PIPE, stdout=full, stderr=err)
    wait_for(lambda: "No space left" in said.read_text(), "the error")
    with pytest.raises(subprocess.TimeoutExpired):
        tracer.wait(1)
    tracer.stdin.close()
    assert tracer.wait(PATIENCE) == 1 and marker.exists()


@pytest.mark.parametrize("ending", ["signal", "duration"])
def test_after_a_write_error_a_signal_or_the_duration_still_ends_the_command(run, ending):
    tracer = run.gcbpf("log", "-o", "/dev/full", *["-d", 3] * (ending == "duration"), "--",
                       c_program("script.c"), "pause", "p", 1, "repeat", 600, "sleep", 10**6)
    tracer.await_err("No space left")
    command = int(re.search(r"Attached to script (\d+)", tracer.err)[1])
    wait_for(lambda: not is_patched(command), "gcbpf to detach")
    if ending == "signal":
        tracer.terminate()
    tracer.finish(1)
    assert not Path(f"/proc/{command}").exists()


def test_a_limit_on_file_size_is_a_write_error(run, tmp_path):
    tracer = run.gcbpf("log", "-o", tmp_path / "log", "--", c_program("script.c"),
                       *"repeat 1000 pause p 0 done".split(), prefix=("prlimit", "--fsize=4096"))
    assert "File too large" in tracer.finish(1).err


@pytest.mark.parametrize("arguments", WRITERS, ids=str)
def test_a_bad_path_starts_no_command_and_a_bad_command_spoils_no_file(tmp_path, arguments):
    old, new = tmp_path / "old", tmp_path / "new"
    both = gcbpf(*arguments, "-o", tmp_path / "no/file", "--", "/no/such/program", status=1)
    assert "cannot write" in both.stderr and "cannot run" not in both.stderr
    old.write_text("precious" * 1000)
    for path in (old, new):
        gcbpf(*arguments, "-o", path, "--", "/no/such/program", status=1)
    assert old.read_text() == "precious" * 1000 and not new.exists()
    gcbpf(*arguments, "-o", old, "--", "true")
    assert b"precious" not in old.read_bytes()


@pytest.mark.parametrize("arguments", [[], ["log"], ["report", "none"]], ids=str)
def test_no_other_output_replaces_a_recording(tmp_path, arguments):
    path = made_up(tmp_path / "gc.rec", [1000])
    before = path.read_bytes()
    scope = [] if "report" in arguments else ["--", "true"]
    assert "looks like a recording" in gcbpf(*arguments, "-o", path, *scope, status=1).stderr
    assert path.read_bytes() == before


@pytest.mark.parametrize("arguments", [["-i", "0.02"], ["log"], ["top", "-i", "0.02"]], ids=str)
def test_a_stalled_pipe_holds_up_neither_the_command_nor_a_signal(run, tmp_path, arguments):
    with stalled_pipe() as (_, writer):
        tracer = start(run, *arguments, *forking(tmp_path / "done"), stdin=subprocess.DEVNULL,
                       stdout=writer, stderr=writer)
        wait_for((tmp_path / "done").exists, "the command to get through")
        assert os.get_blocking(writer.fileno())
        tracer.terminate()
        assert tracer.wait(PATIENCE) == 1


@pytest.mark.parametrize("arguments", [[], ["log"], ["top"], ["record", "-o", "gc.rec"]], ids=str)
def test_ctrl_s_holds_up_neither_the_command_nor_a_signal(run, tmp_path, arguments):
    with terminal() as (keyboard, device):
        modes = termios.tcgetattr(device)
        tracer = start(run, *arguments, "-i", 0.02, *forking(tmp_path / "done"), cwd=tmp_path,
                       stdin=subprocess.PIPE, stdout=device, stderr=device,
                       env={**os.environ, "TERM": "xterm"})
        wait_for(lambda: termios.tcgetattr(device) != modes if arguments == ["top"]
                 else children(tracer.pid), "gcbpf to start")
        with pytest.raises(subprocess.TimeoutExpired):
            tracer.wait(0.5)
        os.write(keyboard, b"\x13")
        tracer.stdin.close()
        wait_for((tmp_path / "done").exists, "the command to get through")
        tracer.terminate()
        assert tracer.wait(PATIENCE) == (128 + signal.SIGTERM if "record" in arguments else 1)
        assert termios.tcgetattr(device) == modes


def test_a_signal_ends_the_wait_for_a_reader_and_says_so(run, tmp_path):
    said = tmp_path / "said"
    with stalled_pipe() as (_, writer), said.open("w") as err:
        tracer = start(run, "log", "--", c_program("script.c"), "pause", "p", 1, stdout=writer,
                       stderr=err)
        wait_for(lambda: "1 pause," in said.read_text() and not children(tracer.pid), "the end")
        with pytest.raises(subprocess.TimeoutExpired):
            tracer.wait(3)
        tracer.terminate()
        assert tracer.wait(PATIENCE) == 1 and "reader has stalled" in said.read_text()


def test_a_closed_stderr_sends_no_message_into_the_file(run, tmp_path):
    target, path = run.target(c_program("script.c")), tmp_path / "gc.rec"
    run.gcbpf("record", "-p", target.pid, "-d", 0.1, "-o", path,
              prefix=("sh", "-c", 'exec "$@" 2>&-', "sh")).finish()
    assert "incomplete" not in report(path)


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def test_what_a_stalled_reader_misses_is_counted(run, tmp_path):
    target, said, rounds = run.target(c_program("script.c")), tmp_path / "said", 60
    with stalled_pipe() as (reader, writer), said.open("w") as err:
        tracer = start(run, "log", "--json", "-p", target.pid, stdout=writer, stderr=err)
        writer.close()
        wait_for(lambda: "Tracing" in said.read_text(), "gcbpf to start")
        peaks = []
        for _ in range(rounds):
            target.ask(f"repeat 5000 pause {'n' * 60} 0 done sleep 60000")
            peaks.append(peak_megabytes(tracer.pid))
        target.finish()
        shown = [json.loads(line) for line in reader if line.strip()]
    assert tracer.wait(PATIENCE) == 0

    def told(pattern):
        return sum(int(number.replace(",", "")) for number in re.findall(pattern, said.read_text()))

    left_out, lost = told(r"([\d,]+) entries were left"), told(r"([\d,]+) events were lost, so")
    assert left_out > 0 and len(shown) + left_out + lost == rounds * 5000
    assert "ASAN_OPTIONS" in os.environ or peaks[-1] - peaks[0] < 32


def test_a_recording_waits_for_its_reader(run, tmp_path):
    target, said = run.target(c_program("script.c")), tmp_path / "said"
    with stalled_pipe() as (reader, writer), terminal_into(said) as err:
        said.touch()
        tracer = start(run, "record", "-p", target.pid, "-o", "-", "-i", 0.05, stdout=writer,
                       stderr=err, env={**os.environ, "TERM": "xterm"})
        writer.close()
        wait_for(lambda: "Tracing" in said.read_text(), "gcbpf to start")
        target.ask("repeat 1000 pause young 0 done")
        wait_for(lambda: "1,000 events" in said.read_text(), "gcbpf to keep up")
        target.finish()
        (tmp_path / "gc.rec").write_bytes(reader.read().lstrip(b"\n"))
    result = report(tmp_path / "gc.rec")
    assert tracer.wait(PATIENCE) == 0 and "incomplete" not in result
    assert counts(result["processes"][0]) == {"young": 1000}


def test_a_failure_at_the_very_start_leaves_no_process_stopped(run):
    for _ in range(10):
        run.gcbpf("record", "-o", "/dev/full", "--", "sh", "-c",
                  "for i in $(seq 100); do /bin/true; done").finish(1)
