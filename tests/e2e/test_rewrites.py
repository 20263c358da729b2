"""Files that are written in place. Old probes in new code would crash it."""
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from e2e.test_scopes import all_counts, await_traced
from support.build import c_program
from support.kernel import is_patched, links_of_keeper
from support.paths import PYTHON
from support.processes import PATIENCE, counts, wait_for


@pytest.fixture
def private(tmp_path):
    return shutil.copy(c_program("script.c"), tmp_path / "private")


def plugin(*flags):
    return c_program("plugin.c", "-shared", "-fPIC", *flags)


def overwrite(path, source):
    subprocess.run(["cp", source, path], check=True, timeout=PATIENCE)


def start_traced(run, tracer, *command):
    target = run.target(*command)
    await_traced(tracer, target.pid)
    return target


def test_exe_goes_on_with_the_new_content(run, private):
    tracer = run.trace("--exe", private, "--json", "-i", 0.05)
    for level in ("-O0", "-O1", "-O2"):
        overwrite(private, c_program("script.c", level))
        target = run.target(private)
        assert target.ask("begin gc g begin phase p end phase heap 2 1 end gc")
        await_traced(tracer, target.pid)
        assert target.ask(f"pause {level} 0")
        target.finish()
    subprocess.run([private, "pause", "first", "0"], check=True)
    found = all_counts(tracer.stop())
    assert [sum(each.get(name, 0) for each in found)
            for name in ("-O0", "-O1", "-O2", "first")] == [1] * 4


def test_a_library_is_reloaded_and_its_old_names_are_kept(run, tmp_path):
    library = shutil.copy(plugin(), tmp_path / "lib.so")
    renamed = tmp_path / "renamed.so"
    renamed.write_bytes(plugin("-O0").read_bytes().replace(b"plugin\0", b"second\0"))
    tracer = run.gcbpf("--json", "-i", 100, "--", c_program("counted.c"), library,
                       stdin=subprocess.PIPE, bufsize=0)
    tracer.stdin.write(b"cycle 20\n")
    wait_for(lambda: "ok" in tracer.out, "the library to be unloaded")
    overwrite(library, renamed)
    tracer.stdin.write(b"cycle 300\n")
    tracer.stdin.close()
    assert counts(tracer.finish().process) == {"plugin": 1, "second": 1}
    assert tracer.process["allocs"]["count"] == 320


def test_a_program_is_replaced_between_two_execs(run, private):
    shutil.copy(c_program("reloading.c", more=["plugin.c"]), private)
    target = run.target(private, "/bin/sh", "-c", 'cp "$1" "$0"; exec "$0" none', private,
                        c_program("late.c", "-static"))
    tracer = run.trace("-p", target.pid, "--json")
    assert target.ask("exec") == "ready"
    assert not is_patched(target.pid)
    tracer.stop()


def load_plugin(run, tmp_path):
    library = shutil.copy(plugin(), tmp_path / "lib.so")
    target = run.target(c_program("late.c"), library)
    target.ask("load")
    return library, target, run.trace("-p", target.pid, "--json", "-i", 0.05)


def await_intervals(tracer, count=3):
    seen = len(tracer.lines)
    wait_for(lambda: len(tracer.lines) >= seen + count, "a few intervals")


def await_gap(tracer):
    wait_for(lambda: any(process["unobserved_ns"] for line in tracer.lines
                         for process in line["processes"]), "the gap to be stated")


@pytest.mark.parametrize("writer", ['touch "$0"', ': >>"$0"'])
def test_a_mapped_library_that_is_only_opened_keeps_its_probes(run, tmp_path, writer):
    library, target, tracer = load_plugin(run, tmp_path)
    subprocess.run(["sh", "-c", writer, library], check=True, timeout=PATIENCE)
    target.ask("run")
    await_intervals(tracer)
    target.ask("run")
    assert counts(tracer.stop().process) == {"plugin": 2}
    assert tracer.process["unobserved_ns"] == 0


def test_a_mapped_library_that_is_appended_to_is_hooked_again(run, tmp_path):
    library, target, tracer = load_plugin(run, tmp_path)
    target.ask("run")
    subprocess.run(["sh", "-c", 'echo >>"$0"', library], check=True, timeout=PATIENCE)
    await_gap(tracer)
    target.ask("run")
    assert counts(tracer.stop().process) == {"plugin": 2}


def test_no_pause_spans_the_time_that_a_rewritten_file_had_no_probes(run, tmp_path):
    library = shutil.copy(c_program("script.c", "-shared", "-fPIC", "-Dmain=script"),
                          tmp_path / "lib.so")
    target = run.target(PYTHON, "-c", f"import ctypes; ctypes.CDLL('{library}').script(1, None)")
    tracer = run.trace("-p", target.pid, "--json", "-i", 0.05)
    target.ask("begin pause across")
    tracer.send_signal(signal.SIGSTOP)
    subprocess.run(["sh", "-c", 'echo >>"$0"; cat "$0" >/dev/null', library], timeout=PATIENCE)
    target.ask("end pause begin pause across")
    tracer.send_signal(signal.SIGCONT)
    await_gap(tracer)
    target.ask("end pause pause after 0")
    (process,) = (each for each in tracer.stop().totals["processes"] if each["runtime"] == "gcbpf")
    assert counts(process) == {"after": 1} and process["unmatched"] == 2


def test_a_mapped_library_that_overlayfs_copies_up_is_never_a_silent_zero(run, tmp_path):
    for folder in ("image", "upper", "work", "root"):
        (tmp_path / folder).mkdir()
    shutil.copy(plugin(), tmp_path / "image/lib.so")
    target = run.target("unshare", "-m", "sh", "-ec", """
        mount -t overlay -o lowerdir=image,upperdir=upper,workdir=work overlay root
        exec "$0" root/lib.so""", c_program("late.c"), cwd=tmp_path)
    target.ask("load")
    tracer = run.trace("-p", target.pid, "--json")
    target.ask("run")
    overwrite(f"/proc/{target.pid}/cwd/root/lib.so", plugin("-O0"))
    tracer.await_err("restart the process")
    assert target.ask("run") == "ok"
    assert counts(tracer.stop().process) == {"plugin": 1}


def test_exe_follows_its_path_to_a_file_that_is_renamed_over_it(run, private, tmp_path):
    tracer = run.trace("--exe", private, "--json", "-i", 0.05)
    old = start_traced(run, tracer, private)
    Path(shutil.copy(c_program("script.c", "-O0"), tmp_path / "new")).rename(private)
    new = start_traced(run, tracer, private)
    wait_for(lambda: is_patched(new.pid), "the new file's probes")
    old.ask("pause old 0")
    new.ask("pause new 0")
    subprocess.run([private, "pause", "brief", "0"], check=True)
    assert all_counts(tracer.stop()) == [{"brief": 1}, {"new": 1}, {"old": 1}]


def test_exe_follows_a_link_that_is_turned_to_another_release(run, private, tmp_path):
    current, staged = tmp_path / "current", tmp_path / "staged"
    current.symlink_to(private)
    tracer = run.trace("--exe", current, "--json", "-i", 0.05)
    staged.symlink_to(shutil.copy(c_program("script.c", "-O0"), tmp_path / "next"))
    staged.rename(current)
    start_traced(run, tracer, current).ask("pause next 0")
    assert all_counts(tracer.stop()) == [{"next": 1}]


@pytest.mark.parametrize("scope", ["-p", "--exe"])
def test_no_probe_outlives_dlclose_where_writes_cannot_be_watched(run, tmp_path, scope):
    library = Path(shutil.copy(plugin(), tmp_path / "lib.so"))
    host = shutil.copy(c_program("reloading.c"), tmp_path / "host")
    target = run.target(host, library)
    tracer = run.trace(scope, target.pid if scope == "-p" else host, "--json", "-i", 0.05)
    before = links_of_keeper(tracer.pid)
    with library.open("ab"):
        for level in ("-O0", "-O1"):
            overwrite(library, plugin(level))
            target.ask("load")
            wait_for(lambda: links_of_keeper(tracer.pid) != before, "the probes")
            await_intervals(tracer, 2)
            assert target.ask("run") == target.ask("unload") == "ok"
            wait_for(lambda: links_of_keeper(tracer.pid) == before, "them to go")
            await_intervals(tracer, 2)
    assert counts(tracer.stop().process) == {"plugin": 2}


def test_a_library_that_is_kept_open_for_writing_is_traced(run, tmp_path):
    library = Path(shutil.copy(plugin(), tmp_path / "lib.so"))
    with library.open("ab"):
        target = run.target(c_program("late.c"), library)
        target.ask("load")
        tracer = run.trace("-p", target.pid, "--json")
        target.ask("run")
        assert counts(tracer.stop().process) == {"plugin": 1}
    assert not is_patched(target.pid)
