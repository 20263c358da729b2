"""Each sickness of CPython, and its cure."""
import pytest

from conformance.runtime_cpython import conda
from findings import service
from findings.harness import PROGRAMS, check, growth, watch
from support.paths import PYTHON

VERSIONS = ["debian", *service.wide("3.12", "3.13", "3.14")]


def case(version, kind, **options):
    python = PYTHON if version == "debian" else conda(version) / "bin/python3"
    return service.case(kind, [python, "-B"], [PROGRAMS / "service.py"], **options)


@pytest.mark.parametrize("version", service.wide("debian", "3.8", "3.13", "3.14t"))
def test_explicit_collections(run, roll, version):
    check(run, case(version, "explicit_collections", kept=roll.randint(300_000, 800_000),
                    fault="explicit", amount=roll.randint(5, 15), culprit="tidy_up"))


@pytest.mark.parametrize("version", VERSIONS)
def test_full_collections_that_free_nothing(run, roll, version):
    check(run, case(version, "futile_collections", kept=roll.randint(300_000, 600_000),
                    basket=roll.randint(15_000, 25_000), linger=roll.randint(5, 20), seconds=1.5))


@pytest.mark.parametrize("version", service.wide("debian", "3.13"))
def test_a_low_threshold(run, roll, version):
    check(run, case(version, "small_young_space", rate=2000, basket=roll.randint(2000, 4000),
                    linger=0, env={"STATEMENTS": "gc.set_threshold(200, 10, 100)"}))


@pytest.mark.parametrize("version", service.wide("debian", "3.14"))
def test_cyclic_garbage(run, roll, version):
    check(run, case(version, "cyclic_garbage", fault="cycles", amount=roll.randint(15_000, 30_000),
                    culprit="Break the cycles"))


@pytest.mark.parametrize("version", service.wide("debian", "3.13"))
def test_finalizers(run, roll, version):
    check(run, case(version, "finalizers", fault="finalizers", amount=roll.randint(150, 300),
                    culprit="__del__"))


@pytest.mark.parametrize("version", service.wide("debian", "3.14"))
def test_a_leak(run, roll, version):
    check(run, case(version, "leak", fault="leak", amount=roll.randint(2000, 4000),
                    culprit="tracemalloc", cost=growth, seconds=9))


@pytest.mark.wide
def test_the_only_collections_are_not_simply_to_be_removed(run):
    sick = watch(run, case("debian", None, kept=300_000, fault="explicit", amount=10,
                           env={"STATEMENTS": "gc.disable()"}))
    assert "Turn them on before" in sick["findings"][0]["advice"]
