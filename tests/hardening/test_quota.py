"""One user cannot take all of gcbpf's room. Older kernels take minutes to remove this much."""
import os
import shutil

from hardening.test_hostile import assert_still_tracing
from support.build import c_program
from support.kernel import Cgroup


def test_one_users_files_leave_room_for_the_probes_of_others(run, tmp_path):
    source = tmp_path / "many.c"
    source.write_text('#include "gcbpf.h"\nvoid many(void);\nvoid many(void) {\n'
                      + 'GCBPF_MARK("m");\n' * 2046 + "}\n")
    library = c_program(source, "-shared", "-fPIC")
    copies = [shutil.copy(library, tmp_path / f"{copy}.so") for copy in range(17)]
    # The last 64 instructions go too, so that not even a small program would fit.
    copies += [shutil.copy(c_program("plugin.c", "-shared", "-fPIC"), tmp_path / f"small{copy}.so")
               for copy in range(8)]
    hog = run.target("/usr/bin/python3", "-c", """if 1:
        import ctypes, os, sys
        libraries = [ctypes.CDLL(path) for path in sys.argv[1:]]
        os.setuid(1234)
        print("ready", flush=True)
        input()""", *copies, env={"PATH": os.defpath})
    with Cgroup("pids") as group:
        group.add(hog.pid)
        tracer = run.trace("--cgroup", group.path, "--json", "-i", 0.05)
        assert_still_tracing(run, tracer, group)
    assert "has had their share" in tracer.err
