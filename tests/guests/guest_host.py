"""Tests that need a whole machine to themselves. Only test_guests.py runs them, in a guest."""
import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

from e2e.test_explain import assert_delay_is, explained
from e2e.test_scopes import await_traced
from guests.machines import debian_kernel
from hardening.test_hostile import assert_still_tracing, mount_copies
from support import injection
from support.build import c_program
from support.kernel import Cgroup, is_patched, keeper_of
from support.paths import PYTHON
from support.processes import counts, wait_for


def load_modules(*names):
    kernel = debian_kernel(".".join(os.uname().release.split(".")[:2]))
    subprocess.run(["modprobe", "-d", kernel, "-a", *names], check=True)


def test_doctor_agrees_with_what_is_used(run):
    doctor = run.gcbpf("doctor").finish()
    report = doctor.out
    assert doctor.err == ""
    target = run.target(c_program("script.c"))
    tracer = run.trace("-p", target.pid)
    links = "".join(info.read_text()
                    for info in Path(f"/proc/{keeper_of(tracer.pid)}/fdinfo").iterdir())
    has_multi = "uprobe_multi" in links
    assert ("ok       quick detach" in report) == has_multi
    assert report.count("limited") == (not has_multi)


def test_all_on_a_whole_host(run, tmp_path):
    for folder in ("image", "one", "two", "brief", "empty"):
        (tmp_path / folder).mkdir()
    shutil.copy(c_program("script.c"), tmp_path / "image/script")
    mount = 'mount -t overlay -o lowerdir=image:empty overlay "$0" && exec "$0/script" "$@"'
    # Two containers of one image map one inode under two names.
    one, two = (run.target("unshare", "-mpf", "--kill-child", "sh", "-c", mount, name, cwd=tmp_path)
                for name in ("one", "two"))
    python = run.target(PYTHON, "-c", "import gc; gc.disable(); print('ready', flush=True)\n"
                                      "while True: input(); gc.collect(); print(flush=True)")
    tracer = run.trace("--all", "--json")
    one.ask("pause one 0")
    two.ask("repeat 2 pause two 0 done")
    python.ask()
    subprocess.run(["unshare", "-m", "sh", "-c", mount, "brief", "pause", "brief", "0"],
                   cwd=tmp_path, check=True)
    late = run.target(c_program("late.c"), c_program("plugin.c", "-shared", "-fPIC"))
    late.ask("load")
    wait_for(lambda: any(process["pid"] == late.pid for line in tracer.lines
                         for process in line["processes"]), "the library to be hooked")
    late.ask("run")
    found = [counts(process) for process in tracer.stop().totals["processes"]]
    for expected in ({"one": 1}, {"two": 2}, {"generation 2": 1}, {"brief": 1}, {"plugin": 1}):
        assert expected in found
    assert not is_patched(python.pid)


def test_all_tells_apart_btrfs_files_with_one_inode_number(run, tmp_path):
    load_modules("btrfs", "loop")
    subprocess.run(["sh", "-ec", """
        truncate -s 128M disk; mkfs.btrfs -q disk; mkdir top; mount -o loop disk top
        btrfs subvolume create top/one; cp "$0" top/one/script
        btrfs subvolume snapshot top/one top/two""", c_program("script.c")],
                   cwd=tmp_path, check=True)
    one, two = (run.target(tmp_path / f"top/{name}/script") for name in ("one", "two"))
    subprocess.run(["umount", "-l", tmp_path / "top"], check=True)
    tracer = run.trace("--all", "--json")
    one.ask("pause one 0")
    two.ask("pause two 0")
    found = [counts(process) for process in tracer.stop().totals["processes"]]
    assert {"one": 1} in found and {"two": 1} in found


def test_all_survives_a_program_that_is_rewritten_beneath_its_containers(run, tmp_path):
    for folder in ("image", "empty", "root"):
        (tmp_path / folder).mkdir()
    program = shutil.copy(c_program("script.c"), tmp_path / "image/script")
    mount = "mount -t overlay -o lowerdir=image:empty overlay root && exec root/script"
    olds = run.target("unshare", "-m", "sh", "-c", mount, cwd=tmp_path), run.target(program)
    tracer = run.trace("--all", "--json")
    for old in olds:
        old.finish()
    shutil.copy(c_program("script.c", "-O0"), program)
    new = run.target(program)
    assert new.ask("begin gc g begin phase p end phase heap 2 1 end gc")
    await_traced(tracer, new.pid)
    new.ask("count new 1")
    assert {"new": 1} in [process.get("counts") for process in tracer.stop().totals["processes"]]


def test_a_process_that_keeps_its_address_space_locked(run, tmp_path):
    def blocked_threads():
        return sum(") D " in stat.read_text()
                   for stat in Path(f"/proc/{target.pid}/task").glob("*/stat"))

    server, mounted = mount_copies(run, tmp_path)
    target = run.target(c_program("locked.c"), mounted / "0")
    server.send_signal(signal.SIGSTOP)
    try:
        for threads in (1, 2):
            target.say()
            wait_for(lambda: blocked_threads() == threads, "a thread to block")
        with Cgroup("pids") as group:
            tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
            group.add(target.pid)
            tracer.await_err("address space is locked")
            assert_still_tracing(run, tracer, group)
        assert "address space is locked" in run.gcbpf("-p", target.pid).finish(1).err
    finally:
        server.kill()


def test_swap(run):
    for tool in ("mkswap", "swapon"):
        subprocess.run(["/run/busybox", tool, "/dev/vdb"], check=True)
    control = injection.MarkSweep(run)
    control.lines = 1
    control = explained(run, control)
    with Cgroup("memory") as group:
        victim = injection.MarkSweep(
            run, prefix=("sh", "-c", 'echo $$ >"$0/cgroup.procs"; exec "$@"', group.path))
        victim.lines = 1
        disk = Path("/sys/block/vdb/dev").read_text().strip()
        (group.path / "io.max").write_text(f"{disk} rbps={injection.MEGABYTE // 8}")
        with contextlib.suppress(BlockingIOError):  # if it found less to reclaim
            (group.path / "memory.reclaim").write_text("3M")
        process = explained(run, victim)
    assert_delay_is(process["explain"]["blocked_by"]["fault"], process, control)
    assert "swap" in process["explain"]["verdict"]
