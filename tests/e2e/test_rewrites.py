"""Files that are written in place. Old probes in new code would crash it."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from e2e.test_scopes import all_counts, await_traced
from support.build import c_program
from support.kernel import bpf_objects, is_patched
from support.processes import PATIENCE, counts, wait_for

WITHOUT_LEASES = ("setpriv", "--bounding-set", "-lease", "--inh-caps", "-lease")


@pytest.fixture
def private(tmp_path):
    return shutil.copy(c_program("script.c"), tmp_path / "private")


def plugin(*flags):
    return c_program("plugin.c", "-shared", "-fPIC", *flags)


def overwrite(path, source):
    subprocess.run(["cp", source, path], check=True, timeout=PATIENCE)


def links(tracer):
    return {number for kind, number in bpf_objects(tracer.pid) if kind == "link"}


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


@pytest.mark.parametrize("writer", ['touch "$0"', ': >>"$0"'])
def test_a_mapped_library_that_is_only_opened_is_hooked_again(run, tmp_path, writer):
    library = shutil.copy(plugin(), tmp_path / "lib.so")
    target = run.target(c_program("late.c"), library)
    target.ask("load")
    tracer = run.trace("-p", target.pid, "--json", "-i", 0.05)
    target.ask("run")
    subprocess.run(["sh", "-c", writer, library], check=True, timeout=PATIENCE)
    wait_for(lambda: any(process["unobserved_ns"] for line in tracer.lines
                         for process in line["processes"]), "the gap to be stated")
    target.ask("run")
    assert counts(tracer.stop().process) == {"plugin": 2}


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


def test_a_writer_that_will_not_wait_succeeds_when_it_tries_again(run, private):
    tracer = run.trace("--exe", private, "--json")
    wait_for(lambda: not subprocess.run(["truncate", "-s", "0", private]).returncode, "truncate")
    overwrite(private, c_program("script.c", "-O0"))
    start_traced(run, tracer, private).ask("pause p 0")
    assert all_counts(tracer.stop()) == [{"p": 1}]


def test_without_a_lease_no_probe_outlives_its_process(run, private):
    os.chown(private, 1234, 1234)
    tracer = run.trace("--exe", private, "--json", "-i", 0.05, prefix=WITHOUT_LEASES)
    for level in ("-O0", "-O1"):
        overwrite(private, c_program("script.c", level))
        target = start_traced(run, tracer, private)
        assert target.ask(f"pause {level} 0")
        target.finish()
    assert all_counts(tracer.stop()) == [{"-O0": 1}, {"-O1": 1}]
    assert "traced late" in tracer.err and "CAP_LEASE" in tracer.err


@pytest.mark.parametrize("scope", ["-p", "--exe"])
def test_without_a_lease_no_probe_outlives_dlclose(run, tmp_path, scope):
    library = shutil.copy(plugin(), tmp_path / "lib.so")
    os.chown(library, 1234, 1234)
    host = shutil.copy(c_program("reloading.c"), tmp_path / "host")
    target = run.target(host, library)
    tracer = run.trace(scope, target.pid if scope == "-p" else host, "--json", "-i", 0.05,
                       prefix=WITHOUT_LEASES)
    before = links(tracer)
    for level in ("-O0", "-O1"):
        overwrite(library, plugin(level))
        target.ask("load")
        seen = wait_for(lambda: links(tracer) != before and len(tracer.lines) + 1, "the probes")
        wait_for(lambda: len(tracer.lines) > seen, "an interval")
        assert target.ask("run") == target.ask("unload") == "ok"
        seen = wait_for(lambda: links(tracer) == before and len(tracer.lines) + 1, "them to go")
        wait_for(lambda: len(tracer.lines) > seen, "an interval")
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
