"""Nothing around a target may notice gcbpf: each of these goes the same with it and without."""
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.build import c_program
from support.kernel import keeper_of
from support.paths import GCBPF, PROGRAMS, PYTHON
from support.processes import PATIENCE, counts, wait_for
from support.terminal import Terminal

TRACED = (GCBPF, "-o", os.devnull, "--")
AWKWARD = PROGRAMS / "awkward.py"
COMMANDS = {
    "script": ["script", "-qec", "echo hi", os.devnull],
    "su": ["su", "-P", "-c", "echo hi"],
    "runuser": ["runuser", "-P", "-u", "root", "--", "echo", "hi"],
    "jobs": ["bash", "-c", "set -m; sleep 0.01 & wait $!; echo $?; sh -c 'exit 3' | cat; exit 4"],
    "inheritance": ["grep", "-E", "^(Sig(Blk|Ign|Pnd)|Max open)", "/proc/self/status",
                    "/proc/self/limits"],
    **{name: [PYTHON, AWKWARD, name] for name in ("stops", "own_stop")},
}
DEPLOYS = {
    "cp": 'cp "$1" "$0"',
    "tar": 'tar -cf new.tar -C "${1%/*}" script && tar --overwrite -xf new.tar',
    "truncate": 'truncate -s 0 "$0" && cat "$1" >>"$0"',
    "dd": 'dd status=none conv=notrunc oflag=nonblock if="$1" of="$0"',
    "install": 'install "$1" "$0"',
    "rename": 'cp "$1" next && mv next "$0"',
}
WORK = "begin gc g begin phase p alloc 8 end phase heap 2 1 end gc pause p 0".split()
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1,
           signal.SIGUSR2, signal.SIGALRM, signal.SIGWINCH, signal.SIGRTMIN + 1]


def outcome(*command, **options):
    done = subprocess.run([str(word) for word in command], stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, timeout=PATIENCE, **options)
    return done.returncode, done.stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_an_awkward_command(name):
    alone = outcome(*COMMANDS[name])
    assert alone[1] and outcome(*TRACED, *COMMANDS[name]) == alone


@pytest.mark.parametrize("wrapper", ['exec "$@"', '"$@"; :'], ids=["command", "descendant"])
@pytest.mark.parametrize("notices_by", ["epoll", "handler", "pending"])
def test_a_program_that_would_notice_a_stop_as_it_loads_a_library(wrapper, notices_by):
    command = ["sh", "-c", wrapper, "sh", c_program("alert.c"), notices_by]
    assert outcome(*TRACED, *command) == outcome(*command) == (0, b"undisturbed\n")


@pytest.mark.parametrize("is_suspended", [False, True], ids=["running", "suspended"])
def test_deploys_succeed_and_the_new_code_runs(run, tmp_path, is_suspended):
    program = tmp_path / "script"
    for name, deploy in DEPLOYS.items():
        program.unlink(missing_ok=True)
        shutil.copy(c_program("script.c"), program)
        tracer = run.trace("--exe", program, "--json")
        assert outcome(program, "pause", "old", 0)[0] == 0
        if is_suspended:
            os.killpg(tracer.pid, signal.SIGSTOP)
        deployed = outcome("sh", "-ec", deploy + '; shift; exec "$0" "$@"', program,
                           c_program("script.c", "-O0"), *WORK, cwd=tmp_path)
        assert deployed == outcome(c_program("script.c", "-O0"), *WORK), name
        os.killpg(tracer.pid, signal.SIGCONT)
        assert counts(tracer.stop().totals["processes"][0]) == {"old": 1}, name


def test_a_process_reloads_a_rewritten_library_while_gcbpf_is_suspended(run, tmp_path):
    library = shutil.copy(c_program("plugin.c", "-shared", "-fPIC"), tmp_path / "lib.so")
    target = run.target(c_program("reloading.c"), library)
    target.ask("load")
    tracer = run.trace("-p", target.pid)
    os.killpg(tracer.pid, signal.SIGSTOP)
    target.ask("unload")
    assert outcome("cp", c_program("plugin.c", "-shared", "-fPIC", "-O0"), library)[0] == 0
    assert target.ask("load") == target.ask("run") == "ok"


@pytest.mark.parametrize("command", [[], ["record", "--force"]], ids=["live", "record"])
def test_each_signal_reaches_the_command_once(run, tmp_path, command):
    tracer = run.target(GCBPF, *command, "-o", tmp_path / "out", "--", PYTHON, AWKWARD, "signals")
    its_pid = int(tracer.hear())

    def one_by_one(pid, number):
        for each in (pid, its_pid):
            os.kill(each, number)

    for send in (os.kill, os.killpg, one_by_one):
        for number in SIGNALS:
            send(tracer.pid, number)
            assert tracer.hear() == str(int(number))
        assert not tracer.has_said(0.1)
    assert tracer.finish() == "" and tracer.returncode == 0


def test_the_flight_recorder_keeps_sigusr1(run, tmp_path):
    tracer = run.target(GCBPF, "record", "--last", 5, "-o", tmp_path / "f.rec", "--", PYTHON,
                        AWKWARD, "signals")
    tracer.hear()
    tracer.send_signal(signal.SIGUSR1)
    wait_for(lambda: list(tmp_path.glob("f*.rec")), "the dump")
    tracer.send_signal(signal.SIGUSR2)
    assert tracer.hear() == str(int(signal.SIGUSR2))


def test_ctrl_c_ends_a_shell_loop(run):
    loop = 'for i in 1 2; do "$@"; done; echo went on'
    with Terminal(run, "bash", "-c", loop, "bash", *TRACED, "sh", "-c",
                  "echo started; exec sleep 50") as terminal:
        terminal.await_text("started")
        terminal.type("C-c")
        terminal.await_text("status 130")
        assert terminal.text().count("started") == 1


def test_nothing_of_gcbpf_outlives_it_and_it_notices_a_lost_keeper(run):
    target = run.target(c_program("script.c"))
    stopped, bereft = (run.trace("-p", target.pid) for _ in range(2))
    keeper = keeper_of(stopped.pid)
    stopped.stop()
    assert not Path(f"/proc/{keeper}").exists()
    os.kill(keeper_of(bereft.pid), signal.SIGKILL)
    assert "holds the probes" in bereft.finish(1).err
