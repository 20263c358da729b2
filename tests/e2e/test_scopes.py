"""--exe, --cgroup and --all."""
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from support.build import c_program
from support.kernel import Cgroup, is_patched, lasting_descriptors, map_entries
from support.paths import PYTHON
from support.processes import counts, wait_for


@pytest.fixture
def private(tmp_path):
    """A copy of the script program that no other process maps."""
    return shutil.copy(c_program("script.c"), tmp_path / "private")


def all_counts(tracer):
    return sorted((counts(process) for process in tracer.totals["processes"]), key=str)


def await_traced(tracer, pid):
    wait_for(lambda: any(process["pid"] == pid for line in tracer.lines
                         for process in line["processes"]), f"process {pid} to be traced")


def test_exe_traces_new_processes_from_their_first_pause(run, private):
    early, other = run.target(private), run.target(c_program("script.c"))
    tracer = run.trace("--exe", private, "--json")
    early.ask("pause early 0")
    other.ask("pause other 0")
    for _ in range(300):
        subprocess.run([private, "pause", "brief", "0", "alloc", "8"], check=True)
    assert not is_patched(other.pid)
    assert all_counts(tracer.stop()) == [{"brief": 1}] * 300 + [{"early": 1}]
    assert sum("allocs" in process for process in tracer.totals["processes"]) == 300
    assert {process["comm"] for process in tracer.totals["processes"]} == {"private"}
    assert not is_patched(early.pid)


def test_exe_counts_once_after_touch(run, private):
    early = run.target(private)
    tracer = run.trace("--exe", private, "--json", "-i", 0.05)
    subprocess.run(["touch", "-d", "yesterday", private], check=True)
    late = run.target(private)
    await_traced(tracer, late.pid)
    early.ask("count early 1")
    late.ask("count late 1")
    assert [process["counts"] for process in tracer.stop().totals["processes"]] == [
        {"early": 1}, {"late": 1}]


def test_exe_counts_once_in_each_container_of_an_image(run, tmp_path):
    for folder in ("image", "empty", "root"):
        (tmp_path / folder).mkdir()
    shutil.copy(c_program("script.c"), tmp_path / "image/script")
    container = ("unshare", "-m", "sh", "-c",
                 "mount -t overlay -o lowerdir=image:empty overlay root && exec root/script")
    first = run.target(*container, cwd=tmp_path)
    tracer = run.trace("--exe", f"/proc/{first.pid}/exe", "--json", "-i", 0.05)
    second = run.target(*container, cwd=tmp_path)
    await_traced(tracer, second.pid)
    first.ask("count first 1")
    second.ask("count second 1")
    assert [process["counts"] for process in tracer.stop().totals["processes"]] == [
        {"first": 1}, {"second": 1}]


def test_exe_finds_the_runtime_that_a_launcher_loads(run, tmp_path):
    launcher = shutil.copy(c_program("late.c"), tmp_path / "launcher")
    tracer = run.trace("--exe", launcher, "--json", "-i", 0.05)
    target = run.target(launcher, c_program("plugin.c", "-shared", "-fPIC"))
    wait_for(lambda: len(tracer.lines) > 3, "a few intervals")
    target.ask("load")
    await_traced(tracer, target.pid)
    target.ask("run")
    assert all_counts(tracer.stop()) == [{"plugin": 1}]


@pytest.mark.parametrize("hierarchy", ["cpu", "unified"])
def test_cgroup_follows_processes_in_and_out(run, hierarchy):
    script = c_program("script.c")
    with Cgroup(hierarchy) as group, Cgroup(hierarchy, beneath=group) as inner:
        present, mover = run.target(script), run.target(script)
        inner.add(present.pid)
        tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
        present.ask("pause present 0")
        mover.ask("pause outside 0")
        assert not is_patched(mover.pid)
        group.add(mover.pid)
        await_traced(tracer, mover.pid)
        mover.ask("pause inside 0")
        group.remove(mover.pid)
        wait_for(lambda: not is_patched(mover.pid), "its probes to go")
        mover.ask("pause outside 0")
        born = run.target("sh", "-c", 'echo $$ >"$1/cgroup.procs"; exec "$0"', script, group.path)
        # It is listed at its first hit, which can come while the other probes are going in.
        wait_for(lambda: any(process["pid"] == born.pid and process["unobserved_ns"]
                             for line in tracer.lines for process in line["processes"]),
                 "all its probes")
        born.ask("pause born 0")
        assert all_counts(tracer.stop()) == [{"born": 1}, {"inside": 1}, {"present": 1}]


BUSY_PARENT = """
import os, sys
print("ready", flush=True)
input()
lasting = []
for number in range(400):
    os.waitpid(os.posix_spawn("/bin/true", ["true"], {}), 0)
    if number >= 200 and number % 10 == 9:
        lasting.append(os.posix_spawn(sys.argv[1], ["script"], {}, file_actions=[
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]))
print(*lasting, flush=True)
for pid in lasting:
    os.waitpid(pid, 0)
"""


def test_cgroup_finds_the_children_that_last_among_many_brief_ones(run, private):
    """The last is the last program to start, so no later news wakes gcbpf for it."""
    with Cgroup("unified") as group:
        parent = run.target(PYTHON, "-S", "-c", BUSY_PARENT, private)
        group.add(parent.pid)
        tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
        lasting = list(map(int, parent.ask().split()))
        for pid in lasting:
            await_traced(tracer, pid)
        parent.finish()
        processes = tracer.stop().totals["processes"]
    found = [process["pid"] for process in processes if process["runtime"] == "gcbpf"]
    assert sorted(found) == sorted(lasting)


def test_no_pause_spans_a_stay_outside_the_cgroup(run):
    target = run.target(c_program("script.c"))
    with Cgroup("unified") as group:
        group.add(target.pid)
        tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
        target.ask("begin pause across begin cycle c begin_for concurrent 1 keyed")
        group.remove(target.pid)
        wait_for(lambda: not is_patched(target.pid), "its probes to go")
        target.ask("end pause end cycle end_for concurrent 1")
        target.ask("begin pause across begin cycle c begin_for concurrent 1 keyed")
        wait_for(lambda: tracer.lines and not tracer.lines[-1]["processes"], "it to be let go")
        group.add(target.pid)
        wait_for(lambda: tracer.lines[-1]["processes"], "it to be traced again")
        target.ask("end pause end cycle end_for concurrent 1 pause after 0")
        _, again = tracer.stop().totals["processes"]
    assert [span["path"] for span in again["spans"]] == [["after"]]
    assert (again["cycles"], again["unmatched"]) == (0, 6)


def test_exe_says_why_a_file_with_no_runtime_shows_nothing(run, tmp_path):
    plain = shutil.copy("/usr/bin/sleep", tmp_path)
    run.target(plain, 60, ready=None)
    said = run.gcbpf("--exe", plain, "-d", 0.1).finish().err
    assert "has no known runtime itself" in said and "gcbpf.h or --hook adds" in said


def test_cgroup_follows_children_that_are_cloned_in_and_out(run):
    with Cgroup("unified") as group:
        inside, outside = (run.target(c_program("born_into.c")) for _ in range(2))
        group.add(inside.pid)
        tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
        left, entered = int(inside.ask(group.home)), int(outside.ask(group.path))
        await_traced(tracer, entered)
        wait_for(lambda: not is_patched(left), "the probes that it inherited to go")
        assert is_patched(entered) and is_patched(inside.pid) and not is_patched(outside.pid)


@pytest.mark.parametrize("hierarchy", ["cpu", "unified"])
def test_cgroup_from_a_cgroup_namespace_with_the_hosts_mount(run, hierarchy):
    with Cgroup(hierarchy) as group, Cgroup(hierarchy, beneath=group) as inner:
        above, within, outside = (run.target(c_program("script.c")) for _ in range(3))
        group.add(above.pid)
        inner.add(within.pid)
        enter = ("sh", "-c", 'echo $$ >"$0/cgroup.procs"; exec unshare -C "$@"', inner.path)
        tracers = [run.trace("--cgroup", each.path, "--json", prefix=enter)
                   for each in (group, inner)]
        above.ask("pause above 0")
        within.ask("pause within 0")
        assert not is_patched(outside.pid)
        assert [all_counts(tracer.stop()) for tracer in tracers] == [
            [{"above": 1}, {"within": 1}], [{"within": 1}]]


def test_all_stays_within_its_pid_namespace(run):
    outsider = run.target(c_program("script.c"))
    tracer = run.trace("--all", "--json", "-i", 0.05,
                       prefix=("unshare", "-pf", "--mount-proc", "--kill-child"))
    init = int(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text())
    insider = run.target("nsenter", "-t", init, "-p", c_program("script.c"))
    wait_for(lambda: any(line["processes"] for line in tracer.lines), "the new process")
    insider.ask("pause inside 0")
    outsider.ask("pause outside 0")
    assert not is_patched(outsider.pid)
    subprocess.run(["kill", "-INT", str(init)], check=True)
    assert all_counts(tracer.finish()) == [{"inside": 1}]
    assert tracer.process["pid"] < 1000


def test_a_container_on_overlayfs(run, tmp_path):
    for folder in ("image/proc", "image/dev", "upper", "work", "rootfs"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(c_program("script.c", "-static"), tmp_path / "image/script")
    with Cgroup("pids") as group:
        (tmp_path / "config.json").write_text(json.dumps({
            "ociVersion": "1.0.2", "root": {"path": "rootfs"},
            "process": {"args": ["/script"], "cwd": "/", "user": {"uid": 1000, "gid": 1000}},
            "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"}],
            "linux": {"namespaces": [{"type": kind} for kind in ("pid", "mount", "network")]}}))
        tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
        container = run.target("unshare", "-m", "sh", "-ec", """
            echo $$ >"$0/cgroup.procs"
            mount -t overlay -o lowerdir=image,upperdir=upper,workdir=work overlay rootfs
            umount /sys/fs/cgroup/unified 2>/dev/null || : # crun refuses mixed versions
            exec crun --cgroup-manager=disabled --root state run gcbpf-test
            """, group.path, cwd=tmp_path)
        wait_for(lambda: any(process["comm"] == "script" for line in tracer.lines
                             for process in line["processes"]), "the container")
        container.ask("repeat 3 pause contained 0 done")
        container.finish()
        (process,) = (process for process in tracer.stop().totals["processes"]
                      if process["comm"] == "script")
        assert counts(process) == {"contained": 3} and process["pid"] > 1


def test_dead_processes_leave_nothing_behind(run, private):
    def churn(processes):
        subprocess.run(["sh", "-c", 'for i in $(seq $1); do "$0" pause p$i 0 alloc 8; done',
                        private, str(processes)], check=True)
        seen = len(tracer.lines)
        wait_for(lambda: len(tracer.lines) > seen + 3, "a few intervals")

    def held():
        return lasting_descriptors(tracer.pid), map_entries(tracer.pid)

    tracer = run.trace("--exe", private, "--json", "-i", 0.05)
    churn(5)
    baseline = held()
    churn(1000)
    # A library stays open while it is being read.
    wait_for(lambda: all(now <= then for now, then in zip(held(), baseline)),
             f"descriptors and map entries to fall back to {baseline}", seconds=10)
    assert sum(process["pauses"]["count"] for process in tracer.stop().totals["processes"]) == 1005
