"""Any local user can hand gcbpf a file, a name or a block of counters."""
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

from support.build import c_program
from support.injection import repeatedly
from support.kernel import Cgroup, is_patched
from support.paths import JDK
from support.processes import PATIENCE, counts, wait_for

MEMORY_CAP_MB = 128
CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def peak_megabytes(tracer):
    status = Path(f"/proc/{tracer.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def assert_small(tracer):
    # A sanitizer keeps freed memory, and has much of its own.
    assert "libasan" in Path(f"/proc/{tracer.pid}/maps").read_text() or \
        peak_megabytes(tracer) < MEMORY_CAP_MB


def of(tracer, target):
    (process,) = (process for process in tracer.lines[-1]["processes"]
                  if process["pid"] == target.pid)
    return process


def test_names_stay_text(run):
    target = run.target(c_program("hostile.c"))
    tracers = [run.trace(*command, "-p", target.pid, "--explain")
               for command in (["--json"], [], ["log"], ["log", "--cycles"])]
    target.ask("names")
    for tracer in (*(tracer.stop() for tracer in tracers),
                   run.gcbpf("list", "-p", target.pid).finish()):
        assert tracer.out and not CONTROLS.search(tracer.out + tracer.err)
    shown = r'\x1b[2J\x0a"\<b>\xff\xc2\x9b%s%n'
    process = tracers[0].process
    assert counts(process) == {shown: 1, f"{shown}/{'x' * 63}": 1, f"{shown}/{'x' * 63}/unknown": 1}
    assert process["values"][shown]["last"] == process["longest"][0]["cause"] == shown
    assert shown in process["types"] and shown in process["memory"] and shown in process["counts"]


def test_noise_in_the_counters_and_endless_names_spoil_no_other_process(run):
    liar, flooder, honest = (run.target(c_program(name))
                             for name in ("hostile.c", "script.c", "script.c"))
    tracer = run.trace("-p", f"{liar.pid},{flooder.pid},{honest.pid}", "--json", "-i", 0.1, "-o",
                       "-")
    for round in range(8):
        liar.ask("scribble")
        flooder.ask("repeat 20000 begin gc gc# begin phase p# end phase count c# 1 end gc done")
        honest.ask(f"pause name{round} 0 object type{round} 8")
    assert_small(tracer)
    tracer.stop()
    assert counts(of(tracer, honest)) == {f"name{round}": 1 for round in range(8)}
    assert len(of(tracer, honest)["types"]) == 8
    flooded = of(tracer, flooder)
    assert flooded["pauses"]["count"] == flooded["cycles"] == 160000
    assert sum(flooded["counts"].values()) == 160000
    assert len(flooded["spans"]) < 2100 and len(flooded["counts"]) <= 1025
    assert len(of(tracer, liar)["types"]) <= 1025


def test_a_file_that_shrinks_while_it_is_read(run, tmp_path):
    original, path = JDK / "lib/server/libjvm.so", tmp_path / "shrinking"
    shutil.copy(original, path)

    def shrink_and_grow():
        os.truncate(path, 4096)
        with path.open("r+b") as file:
            file.write(original.read_bytes())

    with Cgroup("pids") as group:
        tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
        with repeatedly(shrink_and_grow):
            for _ in range(30):
                group.add(run.target(c_program("hostile.c"), path).pid)
        assert_still_tracing(run, tracer, group)


def assert_still_tracing(run, tracer, group):
    honest = run.target(c_program("script.c"))
    group.add(honest.pid)
    wait_for(lambda: any(process["pid"] == honest.pid for line in tracer.lines
                         for process in line["processes"]), "the honest process", seconds=15)
    honest.ask("pause p 0")
    assert counts(of(tracer.stop(), honest)) == {"p": 1}


def mount_copies(run, tmp_path):
    """A FUSE server, and its folder of libraries."""
    for folder in ("real", "mounted"):
        (tmp_path / folder).mkdir()
    for copy in range(8):
        shutil.copy(c_program("plugin.c", "-shared", "-fPIC"), tmp_path / f"real/{copy}")
    server = run.target("unshare", "-m", "bindfs", "-f", tmp_path / "real", tmp_path / "mounted",
                        ready=None)
    mounted = Path(f"/proc/{server.pid}/root{tmp_path}/mounted")
    wait_for((mounted / "0").exists, "the mount")
    return server, mounted


def test_a_file_system_that_never_answers(run, tmp_path):
    server, mounted = mount_copies(run, tmp_path)
    targets = [run.target(c_program("hostile.c"), mounted / str(copy)) for copy in range(8)]
    server.send_signal(signal.SIGSTOP)
    try:
        with Cgroup("pids") as group:
            group.add(targets.pop().pid)
            tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
            for target in targets:
                group.add(target.pid)
            assert_still_tracing(run, tracer, group)
    finally:
        server.kill()


def test_a_file_system_that_stops_answering_once_its_file_is_hooked(run, tmp_path):
    server, mounted = mount_copies(run, tmp_path)
    target = run.target(c_program("late.c"), mounted / "0")
    target.ask("load")
    target.ask("run")
    try:
        with Cgroup("pids") as group:
            group.add(target.pid)
            tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
            assert "1 with a runtime" in tracer.err
            server.send_signal(signal.SIGSTOP)
            target.ask("run")
            assert_still_tracing(run, tracer, group)
    finally:
        server.kill()
    assert counts(of(tracer, target)) == {"plugin": 1}


def test_many_hooked_files_leave_room_to_inspect_the_next_file(run, tmp_path):
    plugin = c_program("plugin.c", "-shared", "-fPIC")
    copies = [shutil.copy(plugin, tmp_path / f"{copy}.so") for copy in range(200)]
    target = run.target(c_program("script.c"),
                        env={**os.environ, "LD_PRELOAD": " ".join(map(str, copies))})
    with Cgroup("pids") as group:
        group.add(target.pid)
        tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
        assert_still_tracing(run, tracer, group)
    assert "cannot" not in tracer.err


def test_a_flood_of_notices_does_not_starve_the_others(run):
    flooder, honest = run.target(c_program("hostile.c")), run.target(c_program("script.c"))
    tracer = run.trace("-p", f"{flooder.pid},{honest.pid}", "--json", "-i", 0.05)
    flooder.say("flood")
    seen = len(tracer.lines)
    wait_for(lambda: len(tracer.lines) > seen + 15, "the intervals to go on", seconds=PATIENCE / 4)
    honest.ask("pause p 0")
    assert counts(of(tracer.stop(), honest)) == {"p": 1}


def test_a_containers_debug_file_puts_no_probe_in_its_neighbours(run, tmp_path):
    """Such a file could name the middle of an instruction."""
    original, program = c_program("shared_site.c", "-Wl,--build-id"), tmp_path / "program"
    subprocess.run(["strip", "-o", program, original], check=True)
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", original],
                                                                     text=True))[1]
    debug_file = tmp_path / f"lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True)
    subprocess.run(["objcopy", "--only-keep-debug", original, debug_file], check=True)
    inside = run.target("unshare", "-m", "sh", "-c",
                        'mount -t overlay debug -o "lowerdir=$0:/usr/lib" /usr/lib && exec "$1"',
                        tmp_path / "lib", program)
    neighbour = run.target(program)
    with Cgroup("pids") as group:
        group.add(inside.pid)
        tracer = run.trace("--cgroup", group.path, "--hook", "collect", "--json", "-i", 0.05)
        group.add(neighbour.pid)
        seen = len(tracer.lines)
        wait_for(lambda: len(tracer.lines) > seen + 10, "time to hook the neighbour")
        assert is_patched(inside.pid) and not is_patched(neighbour.pid)
        assert inside.ask() and neighbour.ask()
        assert counts(tracer.stop().process) == {"collect": 1}


def test_a_seccomp_filter_is_not_tripped(run):
    target = run.target(c_program("sandboxed.c"))
    tracer = run.trace("-p", target.pid, "--json", "--explain", "--hook", "collect")
    assert target.ask() == "ok"
    found = [counts(process) for process in tracer.stop().totals["processes"]]
    assert {"collect": 1} in found and {"probed": 1} in found
