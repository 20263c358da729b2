"""The right file, the right process, and runtimes that arrive late."""
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.build import c_program
from support.kernel import is_patched
from support.paths import GCBPF, PYTHON
from support.processes import counts, wait_for

NAMESPACE = ("unshare", "-pf", "--mount-proc", "--kill-child")
COLLECTS = "import gc; gc.disable(); [gc.collect(1) for _ in range(50)]"


def plugin():
    return c_program("plugin.c", "-shared", "-fPIC")


def child_of(pid):
    return int(wait_for(Path(f"/proc/{pid}/task/{pid}/children").read_text, "a child").split()[0])


def by_pid(tracer):
    return {process["pid"]: counts(process) for process in tracer.totals["processes"]}


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_the_mapped_file_is_probed_whatever_became_of_its_path(run, tmp_path, fate):
    path = Path(shutil.copy(c_program("script.c"), tmp_path / "a name (with) spaces"))
    target = run.target(path)
    path.unlink()
    if fate == "replaced":
        shutil.copy(c_program("script.c", "-O0"), path)
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("pause p 0")
    assert counts(tracer.stop().process) == {"p": 1}
    assert tracer.process["comm"] == "a name (with) s"


def test_another_library_at_the_same_path_outside_its_mount_namespace(run, tmp_path):
    path = shutil.copy(c_program("plugin.c", "-shared", "-fPIC", "-O0"), tmp_path / "lib.so")
    target = run.target("unshare", "-m", "sh", "-c", 'mount --bind "$1" "$2" && exec "$3" "$2"',
                        "sh", plugin(), path, c_program("late.c"))
    target.ask("load")
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("run")
    assert counts(tracer.stop().process) == {"plugin": 1}


def test_processes_of_one_binary_are_kept_apart(run):
    one, two, outsider = (run.target(c_program("script.c")) for _ in range(3))
    tracer = run.trace("-p", f"{one.pid},{two.pid},{one.pid}", "--json")
    one.ask("begin pause one")
    two.ask("end pause thread repeat 2 pause two 0 done done")
    outsider.ask("pause outsider 0")
    one.ask("end pause")
    assert is_patched(one.pid) and not is_patched(outsider.pid)
    one.finish()
    two.ask("pause two 0")
    two.finish()
    assert by_pid(tracer.finish()) == {one.pid: {"one": 1}, two.pid: {"two": 3}}


def test_a_target_in_a_pid_namespace_has_the_users_number(run):
    target = run.target(*NAMESPACE, c_program("script.c"))
    pid = child_of(target.pid)
    tracer = run.trace("-p", pid, "--json")
    target.ask("thread pause p 0 done")
    assert by_pid(tracer.stop()) == {pid: {"p": 1}}


def test_gcbpf_in_a_pid_namespace_tells_a_reused_pid_apart(run):
    script = """
        mkfifo "$1/go"; exec 3<>"$1/go"
        for n in 1 2; do
            "$2" 30000 "$0" <&3 >/dev/null &
            until [ $(grep -c "Attached to script 30000" "$1"/*.err) = $n ]; do sleep 0.01; done
            echo "pause run$n 0 exit" >&3; wait
        done"""
    tracer = run.gcbpf("--json", "--", "sh", "-c", script, c_program("script.c"), run.folder,
                       c_program("with_pid.c"), prefix=NAMESPACE)
    assert [counts(process) for process in tracer.finish().totals["processes"]
            if process["pid"] == 30000] == [{"run1": 1}, {"run2": 1}]


def test_a_reused_pid_is_not_traced(run):
    script = """
        mkfifo "$2/hold"
        "$1" <"$2/hold" >/dev/null & keeper=$!
        exec 3>"$2/hold"
        "$3" 30000 "$1" sleep 60000000 & first=$!
        until grep -qs script /proc/30000/comm; do sleep 0.01; done
        "$0" -p $keeper,30000 --json 2>"$2/err" 3>&- & tracer=$!
        until grep -qs Tracing "$2/err"; do sleep 0.05; done
        kill 30000; wait $first
        "$3" 30000 "$1" sleep 200000 pause stranger 0 || exit
        exec 3>&-
        wait $tracer"""
    tracer = run.gcbpf(c_program("script.c"), run.folder, c_program("with_pid.c"),
                       prefix=(*NAMESPACE, "sh", "-c", script))
    assert list(by_pid(tracer.finish()).values()) == [{}, {}]


def test_waits_for_dlopen_and_says_what_it_missed(run):
    target = run.target(c_program("late.c"), plugin())
    tracer = run.trace("-p", target.pid, "--json")
    assert "waiting" in tracer.err
    target.ask("load")
    tracer.await_err("went unobserved")
    target.ask("run")
    assert counts(tracer.stop().process) == {"plugin": 1}
    assert tracer.process["unobserved_ns"] > 0


def test_waits_for_exec_from_another_thread(run):
    target = run.target(c_program("late.c"), c_program("script.c"))
    tracer = run.trace("-p", target.pid, "--json")
    assert target.ask("exec") == "ready"
    tracer.await_err("Attached to script")
    target.ask("pause p 0")
    target.finish()
    assert by_pid(tracer.finish()) == {target.pid: {"p": 1}}


def test_follows_a_forked_worker_and_leaves_it_clean(run):
    target = run.target(c_program("late.c"), plugin())
    target.ask("load")
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("run")
    target.ask("fork")
    worker = child_of(target.pid)
    tracer.await_err(f"Attached to late {worker}")
    target.ask("run")
    target.ask("run")
    assert by_pid(tracer.stop()) == {target.pid: {"plugin": 1}, worker: {"plugin": 2}}
    assert not is_patched(worker)


@pytest.mark.parametrize("wrapper", [
    'exec "$@"', 'exec env "$@"', 'exec nice "$(echo "$1")" $2 $3 $4'])
def test_a_command_is_traced_from_its_first_pause(run, wrapper):
    tracer = run.gcbpf("--json", "--", "sh", "-c", wrapper, "sh", c_program("script.c"),
                       "pause", "first", 0).finish()
    assert counts(tracer.process) == {"first": 1}
    assert tracer.process["unobserved_ns"] == 0


@pytest.mark.parametrize("wrapper", [
    '"$@"; :', '("$@" <&3) &', 'timeout 50 env "$@"', 'runuser -u root -- "$@"'])
def test_a_commands_descendant_is_traced_late_and_the_time_is_stated(run, wrapper):
    tracer = run.gcbpf("--json", "--", "sh", "-c", "exec 3<&0; " + wrapper, "sh",
                       c_program("script.c"), stdin=subprocess.PIPE, bufsize=0)
    tracer.await_err("went unobserved")
    tracer.stdin.write(b"pause p 0\n")
    tracer.stdin.close()
    assert counts(tracer.finish().process) == {"p": 1}
    assert tracer.process["unobserved_ns"] > 0


@pytest.mark.parametrize("child", ["os._exit(0)", "os.execv(sys.argv[1], ['script', 'spin', '0'])"],
                         ids=["fork", "exec"])
def test_each_brief_child_is_traced_or_counted_as_missed(run, child):
    script = f"""if 1:
        import os, sys
        for _ in range(20):
            if not os.fork():
                os.setpgid(0, 0)
                {child}
            os.wait()"""
    tracer = run.gcbpf("--json", "--", PYTHON, "-c", script, c_program("script.c")).finish()
    missed = tracer.totals.get("missed_processes", 0)
    assert len(by_pid(tracer)) - 1 + missed == 20
    assert (f"Missed {missed} process" in tracer.err) == bool(missed)


def test_a_program_that_execs_itself_is_counted_once(run):
    script = c_program("script.c")
    tracer = run.gcbpf("--json", "--", PYTHON, "-c", (
        "import gc, os, sys; os.execv(sys.executable, [sys.executable, '-c', '''"
        "import gc, os; gc.collect(1); gc.collect(1)\n"
        f"os.execv('{script}', ['script', 'pause', 'p', '0'])'''])")).finish()
    python, native = tracer.totals["processes"]
    assert (python["runtime"], native["runtime"], counts(native)) == ("cpython", "gcbpf", {"p": 1})
    assert 2 <= counts(python)["generation 1"] < 4
    assert python["unmatched"] == 0


def test_a_runtime_ends_at_an_exec_and_may_come_back(run):
    def ended():
        return [process for line in tracer.lines for process in line["processes"]
                if process["exited"]]

    python = "import gc, os, sys; gc.disable(); print('ready', flush=True); input(); gc.collect()"
    target = run.target(PYTHON, "-c", f"{python}; os.execv(sys.argv[1], sys.argv[1:])", "/bin/sh",
                        "-c", 'echo ready; read go; exec "$@"', "sh", PYTHON, "-c",
                        f"{python}; gc.collect(); print('ok', flush=True); input()")
    started = time.monotonic_ns()
    tracer = run.trace("-p", target.pid, "--json", "-i", 0.05)
    assert target.ask() == "ready"
    lasted_ns = time.monotonic_ns() - started
    wait_for(ended, "the first runtime to end")
    assert target.ask() == "ready"
    wait_for(lambda: "Attached to" in tracer.err, "the second")
    assert target.ask() == "ok"
    first, second = sorted(tracer.stop().totals["processes"], key=lambda found: not found["exited"])
    assert [(found["exited"], counts(found)["generation 2"]) for found in (first, second)] == [
        (True, 1), (False, 2)]
    assert first["observed_ns"] < lasted_ns


def test_a_program_that_execs_itself_from_another_thread_is_still_traced(run):
    tracer = run.gcbpf("--json", "-i", 0.05, "--", PYTHON, "-c", f"""if 1:
        import os, sys, threading
        command = [sys.executable, "-c", "import os; os.read(0, 1); " + {COLLECTS!r}]
        threading.Thread(target=os.execv, args=(sys.executable, command)).start()""",
                       stdin=subprocess.PIPE)
    wait_for(lambda: any(process["unobserved_ns"] for line in tracer.lines
                         for process in line["processes"]), "the gap to be stated")
    tracer.stdin.close()
    assert 50 <= counts(tracer.finish().process)["generation 1"] < 55


def test_a_command_and_its_workers_are_traced_after_a_setuid_program(run, tmp_path):
    setuid = shutil.copy("/usr/bin/env", tmp_path)
    os.chown(setuid, 65534, 65534)
    os.chmod(setuid, 0o4755)
    forks = f"import os; child = os.fork(); os.read(0, 1); {COLLECTS}; child and os.wait()"
    tracer = run.gcbpf("--json", "--", setuid, PYTHON, "-c", forks, stdin=subprocess.PIPE)
    wait_for(lambda: tracer.err.count("Attached to python3") == 2, "both to be traced")
    tracer.stdin.close()
    parent, worker = sorted(by_pid(tracer.finish()).items())
    assert 50 <= parent[1]["generation 1"] < 55 and worker[1]["generation 1"] == 50


def test_a_command_has_its_own_user_streams_and_status():
    done = subprocess.run(
        [GCBPF, "-o", os.devnull, "--", "sh", "-c", "id -u; id -g; cat; ls /proc/self/fd; exit 7"],
        input="typed\n", capture_output=True, text=True,
        env={**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"})
    assert (done.returncode, done.stdout.split()) == (7, ["65534", "65534", "typed", *"0123"])
    assert "no known runtime" in done.stderr


def test_a_signal_reaches_the_command_and_a_duration_ends_it(run):
    command = ("--json", "--", c_program("script.c"), "pause", "p", 0, "sleep", 50_000_000)
    tracer = run.gcbpf("-i", 0.05, *command)
    wait_for(lambda: any(process["pauses"]["count"] for line in tracer.lines
                         for process in line["processes"]), "the pause")
    tracer.terminate()
    assert counts(tracer.finish(128 + signal.SIGTERM).process) == {"p": 1}
    assert run.gcbpf("-d", 0.3, *command).finish().totals["elapsed_ns"] < 40e9


def test_odd_arguments(run, tmp_path):
    (tmp_path / "name").write_bytes(b"mapped\0")
    libraries = [c_program("odd_arguments.c", "-shared", "-fPIC", f"-DSITES_ONLY={name}", name=name)
                 for name in ("first_library", "second_library")]
    program = c_program("odd_arguments.c", *libraries)
    process = run.gcbpf("--json", "--", program, tmp_path / "name").finish().process
    assert counts(process) == {"global": 1, "indexed": 1, "thread-local": 1, "float": 1, "far": 1,
                               "unknown": 2, "mapped": 1, "inlined": 40}


@pytest.mark.parametrize("same_runtime", [True, False])
def test_a_functions_hook_that_lands_on_a_probe_with_a_semaphore(run, tmp_path, same_runtime):
    (tmp_path / "toy.ini").write_text("[runtime]\nname = toy\n[stall]\nfunction = collect\n")
    function = ("--hook", "collect") if same_runtime else ("--hooks", tmp_path / "toy.ini")
    target = run.target(c_program("shared_site.c"))
    tracer = run.trace("-p", target.pid, *function, "--begin", "vm:start", "--end", "vm:done",
                       "--json")
    assert target.ask() == "1"
    processes = tracer.stop().totals["processes"]
    assert [span["count"] for process in processes for span in process["spans"]] == [1, 1]
    assert target.ask() == "0"


def test_a_probe_that_the_kernel_refuses_is_explained(run, tmp_path):
    target = run.target(shutil.copy(c_program("shared_site.c"), tmp_path))
    trap = run.gcbpf("-p", target.pid, "--hook", "trap").finish(1)
    assert "cannot probe the instruction" in trap.err
    run.trace("-p", target.pid, "--hook", "collect")
    second = run.gcbpf("-p", target.pid, "--begin", "vm:start", "--end", "vm:done").finish(1)
    assert "another tracer" in second.err
