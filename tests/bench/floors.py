"""Puts a program of floors.bpf.c on the very sites that gcbpf probes in a target."""
import re
from pathlib import Path

import measure
from support.kernel import keeper_of
from support.paths import GCBPF, ROOT


def probed_sites(run, pid):
    """For each file, the offsets of its sites and of their semaphores. Needs a recent kernel."""
    tracer = measure.start_gcbpf(run, "-p", pid)[0]
    infos = [path.read_text() for path in Path(f"/proc/{keeper_of(tracer.pid)}/fdinfo").iterdir()]
    measure.stop(tracer)
    sites = {found[1]: re.findall(r"^\d+\s+(0x\w+)\s+(0x\w+)$", info, re.M)
             for info in infos if (found := re.search(r"^path:\s+(.*)", info, re.M))}
    assert sites, "this kernel does not list the sites of a link"
    return sites


def attach(run, pid, name):
    """Returns the processes that hold it, until their finish()."""
    loader = measure.bench_program("floors", "-I", ROOT / "user", "-I", ROOT / "include", "-lbpf",
                                   more=[ROOT / "user/attach/uprobe_multi.c"])
    return [run.target(loader, GCBPF.with_name("floors.bpf.o"), name, path, pid, *sum(sites, ()))
            for path, sites in probed_sites(run, pid).items()]
