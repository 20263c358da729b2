"""The systemd unit's settings. test_fresh.py runs it under systemd itself."""
import re

import pytest

from support.build import c_program
from support.packaging import make, shell
from support.paths import GCBPF, ROOT
from support.processes import wait_for
from support.prometheus import Scrape, request

UNIT = (ROOT / "packaging/gcbpf.service.in").read_text()
CAPABILITIES = re.search(r"^AmbientCapabilities=(.*)", UNIT, re.M)[1].split()


def test_systemd_accepts_it_and_finds_it_confined(tmp_path):
    make("install", f"PREFIX={tmp_path}")
    unit = tmp_path / "lib/systemd/system/gcbpf.service"
    assert shell('systemd-analyze verify --man=no "$1"', unit) == ""
    shell('systemd-analyze security --offline=yes --threshold=35 "$1"', unit)
    assert f"\nCapabilityBoundingSet={' '.join(CAPABILITIES)}\n" in UNIT


def traces_another_user(run, capabilities):
    """Whether `serve --all`, not as root, sees a private program of another user."""
    allowed = "-all" + "".join(f",+{name[4:].lower()}" for name in capabilities)
    shell('install -m 700 -o 1234 "$1" private; install "$2" gcbpf; chmod 755 .',
          c_program("script.c"), GCBPF, cwd=run.folder)
    with (run.folder / "log").open("w") as log:
        # In a PID namespace of their own, so that nothing else is in the scope.
        target = run.target("unshare", "-pf", "--kill-child", "--mount-proc", "sh", "-c", f"""
            (until grep -qx private /proc/1/comm; do sleep 0.01; done
             setpriv --reuid 4321 --regid 4321 --clear-groups --no-new-privs \\
                 --bounding-set {allowed} --inh-caps {allowed} --ambient-caps {allowed} \\
                 ./gcbpf serve --all --explain --listen 0; echo ended >&2) &
            exec setpriv --reuid 1234 ./private""", stderr=log, cwd=run.folder)
    wait_for(lambda: re.search("Tracing|ended", (run.folder / "log").read_text()), "gcbpf to start")
    said = (run.folder / "log").read_text()
    if "ended" in said:
        return False
    target.ask("repeat 5 pause young 100 alloc 8 done")
    scrape = Scrape(request(re.search(r"http://(\S+)/", said)[1], "/metrics").body.decode())
    return (scrape.sum("pause_seconds_count") == scrape.sum("allocations_total") == 5 and
            scrape.sum("explained_seconds_total") > 0)


def test_its_capabilities_are_enough(run):
    assert traces_another_user(run, CAPABILITIES), (run.folder / "log").read_text()


@pytest.mark.parametrize("without", CAPABILITIES)
def test_each_capability_is_needed(run, without):
    assert not traces_another_user(run, set(CAPABILITIES) - {without})
