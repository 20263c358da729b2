"""For a kernel that is too old. Only test_guests.py runs it, in a guest."""
from support.build import c_program


def test_it_is_refused_with_the_cure(run):
    target = run.target(c_program("script.c"))
    (line,) = run.gcbpf("-p", target.pid).finish(1).err.splitlines()
    assert "too old" in line and "Linux 6.1" in line
    report = run.gcbpf("doctor").finish(1).out
    assert "MISSING  BPF with task storage" in report and "Linux 6.1" in report
    assert "gcbpf.h" in run.gcbpf("list", "-p", target.pid).finish().out
