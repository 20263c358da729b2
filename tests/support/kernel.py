"""What the kernel says about a target, whatever gcbpf says."""
import contextlib
import functools
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from support.processes import wait_for

EMULATED = "GCBPF_TEST_EMULATED" in os.environ  # then work is slow, and traps and faults more so


@functools.cache
def folds_at_exit():
    """Whether a dying process's memory is still there at sched_process_exit."""
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 16)


def file_mappings(pid):
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        span, permissions, offset, _, inode, *_ = line.split()
        start, end = (int(address, 16) for address in span.split("-"))
        if inode != "0" and permissions[3] == "p":
            path = f"/proc/{pid}/map_files/{start:x}-{end:x}"
            yield start, end, permissions, int(offset, 16), path


def semaphore_section(path):
    """The offset and size of a file's .probes section."""
    with open(path, "rb") as file:
        headers = subprocess.run(["readelf", "-SW", "/dev/stdin"], stdin=file, text=True,
                                 capture_output=True).stdout
    found = re.search(r"\.probes +PROGBITS +\w+ (\w+) (\w+)", headers)
    return (int(found[1], 16), int(found[2], 16)) if found else (0, 0)


def is_patched(pid):
    """Which of "code" and "semaphores" differ in a process from the files that it maps."""
    differences = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end, permissions, offset, path in file_mappings(pid):
            if "x" in permissions:
                with open(path, "rb") as file:
                    code = os.pread(file.fileno(), end - start, offset)
                if code != os.pread(memory.fileno(), len(code), start):
                    differences.add("code")
            elif "w" in permissions:
                at, size = semaphore_section(path)
                if size and 0 <= at - offset < end - start and any(
                        os.pread(memory.fileno(), size, start + at - offset)):
                    differences.add("semaphores")
    return differences


def probe_hits(tracer):
    """The counter among the BPF program's globals, which runs under GCBPF_DEBUG."""
    descriptors = "".join(path.read_text() for path in Path(f"/proc/{tracer.pid}/fdinfo").iterdir())
    for number in re.findall(r"map_type:\s+2\n(?:.*\n)*?map_id:\s+(\d+)", descriptors):
        first = json.loads(subprocess.check_output(
            ["bpftool", "-j", "map", "lookup", "id", number, "key", "0", "0", "0", "0"]))
        value = first.get("formatted", {}).get("value")
        for variable in value.get(".bss", []) if isinstance(value, dict) else []:
            if "hits" in variable:
                return variable["hits"]
    raise LookupError("gcbpf has no counter of hits")


def bpf_objects(pid):
    """The maps, programs and links that a process holds, as {("map", id), ...}."""
    found = set()
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.update(re.findall(r"^(map|prog|link)_id:\s*(\d+)", info.read_text(), re.M))
    return found


def keeper_of(pid):
    """The process that holds gcbpf's probes, or None."""
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if Path(f"/proc/{child}/comm").read_text() == "gc-probes\n":
                return int(child)
    return None


def links_of_keeper(pid):
    return {number for kind, number in bpf_objects(keeper_of(pid)) if kind == "link"}


def lasting_descriptors(pid):
    """Of gcbpf and its keeper. A connection, or a file being read, may be open for a moment."""
    def count():
        time.sleep(0.03)
        return sum(len(os.listdir(f"/proc/{each}/fd")) for each in (pid, keeper_of(pid)))
    return min(count() for _ in range(10))


def bpftool(*arguments):
    return json.loads(subprocess.run(["/usr/sbin/bpftool", "-j", *arguments], text=True,
                                     capture_output=True).stdout)


def map_entries(pid):
    """How many entries are in the hash maps that a process holds."""
    ours = {int(number) for kind, number in bpf_objects(pid) if kind == "map"}
    return sum(len(bpftool("map", "dump", "id", str(number))) for number in ours
               if bpftool("map", "show", "id", str(number))["type"] == "hash")


def own_cgroup(controller):
    """The folder of this process's cgroup for a controller, and whether it is of version 2."""
    paths = {name: path for line in Path("/proc/self/cgroup").read_text().splitlines()
             for _, names, path in [line.split(":", 2)] for name in names.split(",")}
    is_v2 = controller not in paths
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, folder, kind, options, *_ = line.split()
        if kind == "cgroup2" if is_v2 else kind == "cgroup" and controller in options.split(","):
            return Path(folder + paths["" if is_v2 else controller]), is_v2
    raise AssertionError(f"no cgroup hierarchy has {controller}")


class Cgroup:
    """A new cgroup beneath our own. Leaving the `with` moves its processes out and removes it."""

    def __init__(self, controller, beneath=None):
        self.home, self.is_v2 = own_cgroup(controller)
        self.path = (beneath.path if beneath else self.home) / f"gcbpf-test-{os.getpid()}"

    def __enter__(self):
        self.path.mkdir()
        return self

    def __exit__(self, *exception):
        def is_removed():
            for pid in (self.path / "cgroup.procs").read_text().split():
                with contextlib.suppress(ProcessLookupError):
                    self.remove(pid)
            with contextlib.suppress(OSError):
                self.path.rmdir()
            return not self.path.exists()
        wait_for(is_removed, "the cgroup to empty")

    def add(self, pid):
        (self.path / "cgroup.procs").write_text(str(pid))

    def remove(self, pid):
        (self.home / "cgroup.procs").write_text(str(pid))

    def set(self, v1_file, v1_value, v2_file, v2_value):
        name, value = (v2_file, v2_value) if self.is_v2 else (v1_file, v1_value)
        if not (self.path / name).exists():
            pytest.skip(f"a cgroup beneath ours has no {name}; the QEMU guests cover this")
        (self.path / name).write_text(str(value))

    def limit_cpu(self, cpus):
        quota = int(cpus * 100_000)
        self.set("cpu.cfs_quota_us", quota, "cpu.max", f"{quota} 100000")

    def favour(self, times=20):
        """Where there is a CPU controller, its processes hardly wait for others."""
        for name, weight in ("cpu.shares", 1024 * times), ("cpu.weight", 100 * times):
            if (self.path / name).exists():
                (self.path / name).write_text(str(weight))

    def limit_reads(self, path, rate):
        """In bytes a second, from the disk that holds `path`."""
        device = os.stat(path).st_dev
        disk = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
        if not disk.exists():
            pytest.skip(f"{path} is not on a disk")
        number = ((disk.parent if (disk / "partition").exists() else disk) / "dev").read_text()
        self.set("blkio.throttle.read_bps_device", f"{number.strip()} {rate}",
                 "io.max", f"{number.strip()} rbps={rate}")
