"""What a user types and reads."""
import os
import re
import shutil
import signal
import subprocess
import time

import pytest

from support.build import c_program
from support.kernel import is_patched
from support.paths import GCBPF, PYTHON
from support.processes import counts, wait_for
from support.terminal import Terminal


def gcbpf(*arguments, prefix=(), **options):
    return subprocess.run([str(word) for word in (*prefix, GCBPF, *arguments)],
                          capture_output=True, text=True, timeout=60, **options)


def assert_one_line(done, status, *words):
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr.count("\n") == 1
    assert all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize("arguments, word", [
    ("", "-p PID"), ("-p abc", "abc"), ("-p 0", '"0"'), ("-p -5", "-5"), ("-p 1 -i 0", "at least"),
    ("-p 1 -i nan", "nan"), ("-p 1 -d soon", "soon"), ("-p 1 -d 1e99", "1e99"),
    ("log -p 1 --min 10", "10ms"), ("-p 1 --all", "one scope"), ("-p 1 --events bogus", "spans"),
    ("lgo -p 1", "lgo"), ("4312", "-p 4312"), ("-p 4312 4313", "-p 4312,4313"),
    ("--", "-p PID")])
def test_wrong_usage(arguments, word):
    assert_one_line(gcbpf(*arguments.split()), 2, word)


def test_help_and_version():
    assert re.fullmatch(r"gcbpf \d+\.\d+\.\d+\n", gcbpf("--version").stdout)
    help_text = gcbpf("--help").stdout
    assert "sudo gcbpf -p" in help_text
    for command in re.findall(r"^  gcbpf (\w+)", help_text, re.M):
        assert gcbpf(command, "--help").stdout.startswith(f"Usage: gcbpf {command}")
    assert gcbpf("--bogus").returncode == 2


def test_failures_name_the_cause_and_the_cure(run, tmp_path):
    plain, traceable = run.target("sleep", 60, ready=None), run.target(c_program("script.c"))
    no_btf = ("unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh")
    assert_one_line(gcbpf("-p", 2**22 + 1), 1, "no such process", "gcbpf list")
    assert_one_line(gcbpf("-p", plain.pid), 1, "no known runtime", "gcbpf.h")
    assert_one_line(gcbpf("-p", traceable.pid, prefix=("setpriv", "--bounding-set=-all")), 1,
                    "sudo")
    assert_one_line(gcbpf("-p", traceable.pid, prefix=no_btf), 1, "BTF", "CONFIG_DEBUG_INFO_BTF")
    assert_one_line(gcbpf("-p", traceable.pid, "-o", tmp_path / "no/file"), 1, "no/file")
    assert_one_line(gcbpf("--exe", tmp_path / "none"), 1, "No such file")
    assert_one_line(gcbpf("--cgroup", tmp_path), 1, "not a cgroup")
    assert_one_line(gcbpf("--", tmp_path / "none"), 1, "cannot run")
    doctor = gcbpf("doctor", prefix=no_btf)
    assert doctor.returncode == 1 and re.search(r"MISSING.*BTF.*\n.*CONFIG_", doctor.stdout)


def test_a_command_that_cannot_run_gets_the_cure_for_its_case(tmp_path):
    script = tmp_path / "script"
    assert_one_line(gcbpf("--", "no-such-program"), 1, "No such file", "PATH")
    assert_one_line(gcbpf("--", script), 1, "No such file", "without gcbpf")
    script.write_text(f"#!{tmp_path}/none\n")
    assert_one_line(gcbpf("--", script), 1, "Permission denied", "interpreter first")
    script.chmod(0o755)
    assert_one_line(gcbpf("--", script), 1, "No such file", "#! line")


def test_waiting_in_vain_is_a_failure(run):
    target = run.target(c_program("late.c"), "unused")
    done = gcbpf("-p", target.pid, "-d", 0.1)
    assert done.returncode == 1 and "no known runtime was loaded" in done.stderr


def test_a_full_disk_is_a_failure_and_a_closed_pipe_is_not(run):
    target = run.target(c_program("script.c"))
    done = gcbpf("-p", target.pid, "-i", 0.05, "-o", "/dev/full")
    assert done.returncode == 1 and "No space left" in done.stderr
    piped = gcbpf("-p", target.pid, "-i", 0.05, prefix=(
        "bash", "-o", "pipefail", "-c", '"$@" | head -n 1', "bash"))
    assert piped.returncode == 0 and piped.stdout.startswith("script")


def test_doctor_is_content():
    done = gcbpf("doctor")
    assert done.returncode == 0 and "MISSING" not in done.stdout
    assert re.search(r"^ok +uprobes", done.stdout, re.M)


@pytest.mark.parametrize("scope, row", [("-p", "-p and -- COMMAND"), ("--exe", "and --exe")])
def test_the_capabilities_that_doctor_names_are_the_least_that_work(run, scope, row):
    narrow = "CAP_BPF CAP_PERFMON CAP_CHECKPOINT_RESTORE".split()
    named = re.findall(r"CAP_\w+", re.search(rf"{row}  +(CAP.*)", gcbpf("doctor").stdout)[1])
    program = shutil.copy(c_program("script.c"), run.folder)

    def traces(capabilities):
        only = ("setpriv", "--bounding-set", "-all" + "".join(f",+{name[4:]}"
                                                              for name in capabilities).lower())
        target = run.target(*only, program)
        tracer = run.gcbpf(scope, target.pid if scope == "-p" else program, "--json", prefix=only)
        wait_for(lambda: "Tracing" in tracer.err or tracer.poll() is not None, "gcbpf to start")
        target.ask("pause young 10")
        tracer.send_signal(signal.SIGINT)
        return tracer.wait() == 0 and [counts(process) for process in
                                       tracer.totals["processes"]] == [{"young": 1}]

    assert traces(named)
    assert named == narrow or not traces(narrow)


def test_doctor_gives_the_cure_when_bpf_is_refused():
    done = gcbpf("doctor", prefix=("unshare", "--map-root-user"))
    assert done.returncode == 1 and re.search(r"MISSING +BPF.*\n.*user namespace", done.stdout)


def test_list_attaches_nothing(run):
    target = run.target(PYTHON, "-c", "print('ready', flush=True); input()")
    listed = gcbpf("list", "-p", target.pid).stdout
    assert "CPython 3.11" in listed and "python:gc__start" in listed
    assert not is_patched(target.pid)
    alone = gcbpf("list", prefix=("unshare", "-pf", "--mount-proc", PYTHON, "-c",
                                  "import subprocess, sys; subprocess.run(sys.argv[1:])"))
    assert re.fullmatch(r" *PID +COMMAND.*\n +1 +python3 +CPython 3.11 .*\n", alone.stdout)


def test_a_pipe_gets_plain_blocks_and_a_file_is_the_users(run, tmp_path):
    target = run.target(c_program("script.c"))
    path = tmp_path / "view"
    tracer = run.trace("-p", target.pid, "-i", 0.05, "-o", path,
                       env={**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"})
    wait_for(lambda: "waiting for the first" in path.read_text(), "the first block")
    target.ask("repeat 9 pause young 1200 done pause full 20000")
    target.finish()
    assert tracer.finish().out == "" and path.stat().st_uid == 65534
    totals = path.read_text().split("Totals\n")[1]
    assert "\033" not in totals and max(map(len, totals.splitlines())) <= 80
    for expected in (r"paused .* of wall time", r"pauses 10 .* p50 .* max ",
                     r"\d - \d+ ms +\d+ \|█", r"\nyoung +9 ", r"\nfull +1 ",
                     r"longest +\d\d:\d\d:\d\d\.\d{3} +\d+ ms"):
        assert re.search(expected, totals), totals


def test_log_shows_pauses_as_they_happen(run):
    target = run.target(c_program("script.c"))
    text = run.trace("log", "-p", target.pid)
    long_only = run.trace("log", "-p", target.pid, "--min", "200ms", "--json")
    before = time.time_ns()
    target.ask("repeat 500 pause short 0 done begin gc long sleep 210000 heap 4096 1024 end gc")
    wait_for(lambda: text.out.count("\n") == 501 and long_only.lines, "the lines")
    assert re.search(r"script \d+ .* ms  long \(test\)  4.0 kB -> 1.0 kB(  .*run < main.*)?\n",
                     text.out)
    assert re.search(r": 501 pauses, .* ms\.\n", text.stop().err)
    (line,) = long_only.stop().lines
    assert (line["name"], line["pid"], line["heap_after"]) == ("long", target.pid, 1024)
    assert before < line["start_unix_ns"] < time.time_ns() - line["duration_ns"]


@pytest.mark.parametrize("offset", [86400, -2])
def test_a_time_namespace_does_not_shift_pauses(run, offset):
    target = run.target(c_program("script.c"))
    tracer = run.trace("log", "-p", target.pid, "--json",
                       prefix=("unshare", "--fork", "--time", f"--monotonic={offset}"))
    before = time.time_ns()
    target.ask("sleep 20000 pause p 0 sleep 20000")
    after = time.time_ns()
    target.finish()
    (line,) = tracer.finish().lines
    assert before < line["start_unix_ns"] < after


def test_a_negative_count_is_shown_as_one(run):
    command = ["--", c_program("script.c"), *"repeat 2 begin gc g count n -5 end gc done".split()]
    assert re.search(r"\n +n +-5 +-10\n", run.gcbpf("log", "--cycles", *command).finish().out)
    last = run.gcbpf("log", "--cycles", "--json", *command).finish().lines[-1]
    assert last["counts"] == {"n": {"count": -5, "total": -10}}


def test_the_intervals_add_up_to_the_unobserved_time(run):
    target = run.target("sh", "-c", 'echo ready; read go; exec "$0"', c_program("script.c"))
    tracer = run.trace("-p", target.pid, "--json", "-i", 0.02)
    target.ask()

    def unobserved():
        return [process["unobserved_ns"] for line in tracer.lines for process in line["processes"]]

    wait_for(lambda: len(unobserved()) >= 3, "three intervals")
    tracer.stop()
    *intervals, total = unobserved()
    assert sum(intervals) == total > 0


@pytest.mark.parametrize("colour", [True, False])
def test_a_terminal_is_redrawn_in_place(run, colour):
    target = run.target(c_program("script.c"))
    with Terminal(run, "env", f"NO_COLOR={'' if colour else 1}", GCBPF, "-p", target.pid,
                  "-i", 0.05) as terminal:
        terminal.await_text("waiting for the first")
        for total in (1, 2):
            target.ask("pause p 100")
            terminal.await_text(f"pauses {total} ")
        assert terminal.text().count("of wall time") == 1
        assert ("\033[36m" in terminal.text(colours=True)) == colour
        terminal.type("C-c")
        terminal.await_text("status 0")
        assert terminal.text().count("of wall time") == 1


def test_a_commands_output_scrolls_above_the_view(run):
    script = "import gc, time\nfor i in range(40): gc.collect(); print('line', i); time.sleep(.02)"
    with Terminal(run, GCBPF, "-i", 0.05, "--", PYTHON, "-c", script + "\ninput()") as terminal:
        terminal.await_text("line 39")
        terminal.await_text("of wall time")
        terminal.type("Enter")
        terminal.await_text("status 0")
        text = terminal.text(history=True)
    assert re.findall(r"^line (\d+)$", text, re.M) == [str(i) for i in range(40)]
    assert text.count("of wall time") == 1


def test_a_hangup_ends_it_unless_under_nohup(run):
    target = run.target(c_program("script.c"))
    plain, kept = (run.trace("-p", target.pid, "--json", prefix=prefix)
                   for prefix in (("env", "--default-signal=HUP"), ("nohup",)))
    for tracer in (kept, plain):
        tracer.send_signal(signal.SIGHUP)
    assert plain.finish().process["pauses"]["count"] == 0
    target.ask("pause later 0")
    assert kept.stop().process["pauses"]["count"] == 1
