"""The end-to-end tests on Debian's own kernels, and on arm64."""
import re

import pytest

from guests.machines import run_tests

pytestmark = pytest.mark.wide

END_TO_END = [f"tests/e2e/test_{name}.py"
              for name in ("spans", "counters", "targets", "scopes", "rewrites")]
EXPLAIN = "tests/e2e/test_explain.py"
CPYTHON = "tests/guests/guest_cpython.py"


def assert_all_passed(console):
    print(console[-3000:])
    assert "guest status 0" in console and re.search(r"\d+ passed", console), console[-20000:]


@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_end_to_end(tmp_path, series):
    assert_all_passed(run_tests(tmp_path, series, *END_TO_END, "tests/guests/guest_host.py",
                                CPYTHON))


@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_explain(tmp_path, series):
    assert_all_passed(run_tests(tmp_path, series, EXPLAIN, "-k",
                                "MarkSweep or example or bystander"))


@pytest.mark.parametrize("series", ["6.1", "6.12"])
def test_throttling_under_cgroup_v1(tmp_path, series):
    assert_all_passed(run_tests(tmp_path, series, f"{EXPLAIN}::test_a_cpu_limit[MarkSweep]",
                                cgroups=1))


def test_arm64(tmp_path):
    assert_all_passed(run_tests(
        tmp_path, "arm64", "tests/e2e/test_header.py", "tests/e2e/test_counters.py",
        CPYTHON, "-k", "gcc-c99 or mark_sweep or test_counters or cpython"))
