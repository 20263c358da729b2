"""The end-to-end tests on Debian's own kernels, and on arm64."""
import re

import pytest

from guests import arm64_programs, cluster
from guests.machines import arm64_root, run_tests
from support.conda import environment
from support.debian import unpacked
from support.paths import CACHE, ROOT

pytestmark = pytest.mark.wide

EXPLAIN = "tests/e2e/test_explain.py"
SHARES = 3  # in one guest, the end-to-end tests would outlast its time limit
# What these test is the same on any kernel: reading recordings and files, speaking HTTP, and
# gcbpf's memory.
LEFT_TO_THE_HOST = [
    *(f"e2e/test_{name}" for name in ("churn", "clones", "damage", "gate", "gate_runs", "musl",
                                      "page", "report", "screen", "stack_outputs", "untraceable")),
    *(f"fleet/test_{name}" for name in ("clients", "otlp", "prometheus"))]
CPYTHON, HOST, RUNTIMES = (f"tests/guests/guest_{name}.py"
                           for name in ("cpython", "host", "runtimes"))
SLOWEST = [f"{HOST}::test_swap",
           "tests/e2e/test_scopes.py::test_dead_processes_leave_nothing_behind"]


def assert_all_passed(console):
    print(console[-3000:])
    assert "guest status 0" in console and re.search(r"\d+ passed", console), console[-20000:]


@pytest.mark.ci
def test_what_depends_most_on_the_kernel(tmp_path):
    """Loading, attaching, lifecycle, the scheduler's hooks, and the main runtimes' counts."""
    files = [f"tests/e2e/test_{name}.py"
             for name in ("scopes", "targets", "rewrites", "neighbours", "spans", "explain_words",
                          "headless")]
    assert_all_passed(run_tests(
        tmp_path, "6.1", *files, "tests/e2e/test_journal.py::test_longjmp",
        f"{EXPLAIN}::test_a_cpu_limit[MarkSweep]", HOST, RUNTIMES, CPYTHON,
        *(f"--deselect={test}" for test in SLOWEST)))


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_end_to_end(tmp_path, series, share):
    files = [f"tests/{folder}/{path.name}" for folder in ("e2e", "fleet")
             for path in sorted((ROOT / "tests" / folder).glob("test_*.py"))
             if f"{folder}/{path.stem}" not in LEFT_TO_THE_HOST]
    files.remove(EXPLAIN)
    files += ["tests/hardening/test_hostile.py", HOST, RUNTIMES, CPYTHON]
    # A guest has no network, so it can fetch neither promtool nor the builds of the wide tests.
    unpacked("prometheus")
    assert_all_passed(run_tests(
        tmp_path, series, *files[share::SHARES], "-m", "not wide",
        # Emulated traps are too slow to compare totals.
        "--deselect=tests/fleet/test_serve.py::test_each_scrape_is_fresh_and_exact",
        "--deselect=tests/e2e/test_journal.py::test_cpu_of_pauses_whose_begins_do_not_trap"))


@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_explain(tmp_path, series):
    assert_all_passed(run_tests(tmp_path, series, EXPLAIN, "-k",
                                "MarkSweep or example or bystander"))


@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_throttling_under_cgroup_v1(tmp_path, series):
    assert_all_passed(run_tests(tmp_path, series, f"{EXPLAIN}::test_a_cpu_limit[MarkSweep]",
                                cgroups=1))


@pytest.mark.parametrize("cgroups", [1, 2])
def test_a_cpu_limit_without_explain(tmp_path, cgroups):
    assert_all_passed(run_tests(tmp_path, "6.1", "tests/findings/test_limits.py", cgroups=cgroups))


def test_kubernetes(tmp_path):
    cluster.prepare()
    # The guest's clock goes by its instructions, or a busy host would time the API server out.
    assert_all_passed(run_tests(tmp_path, cluster.KERNEL, "-s", "tests/guests/guest_kubernetes.py",
                                options=["-icount", "shift=0"]))


def test_a_kernel_that_is_too_old(tmp_path):
    assert_all_passed(run_tests(tmp_path, "5.10", "tests/guests/guest_old.py"))


def test_arm64(tmp_path):
    assert_all_passed(run_tests(
        tmp_path, "arm64", "tests/e2e/test_header.py", "tests/e2e/test_counters.py",
        "tests/e2e/test_journal.py", CPYTHON, "-k",
        "gcc-c99 or mark_sweep or test_counters or cpython or longjmp or libraries or never_ends"))


def test_hotspot_on_arm64(tmp_path):
    arm64_programs.prepare_classes()
    assert_all_passed(run_tests(tmp_path, "arm64", "tests/guests/guest_hotspot.py"))


def test_node_on_arm64(tmp_path):
    assert_all_passed(run_tests(tmp_path, "arm64", "tests/guests/guest_node.py",
                                "tests/conformance/test_node_stacks.py", "-m", "not wide", "-k",
                                "not sampled"))


def test_go_and_native_stacks_on_arm64(tmp_path):
    arm64_programs.prepare()
    assert_all_passed(run_tests(tmp_path, "arm64", "tests/guests/guest_compiled.py"))


def test_ruby_and_cpython_on_arm64(tmp_path):
    folder = arm64_root() / "opt"
    folder.mkdir(exist_ok=True)
    environment(f"{folder.relative_to(CACHE)}/python3.14t", "--platform=linux-aarch64",
                "python-freethreading=3.14")
    assert_all_passed(run_tests(tmp_path, "arm64", "tests/guests/guest_scripts.py"))
