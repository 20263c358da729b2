"""Each sickness of Ruby, and its cure."""
import pytest

from conformance.runtime_ruby import conda, debian
from findings import service
from findings.harness import PROGRAMS, check, growth

VERSIONS = service.wide("debian", "3.3", "4.0")


def case(version, kind, **options):
    root = debian() if version == "debian" else conda(version)
    return service.case(kind, [root / "bin/ruby", "--disable-gems"], [PROGRAMS / "service.rb"],
                        **options)


@pytest.mark.parametrize("version", VERSIONS)
def test_explicit_collections(run, roll, version):
    check(run, case(version, "explicit_collections", kept=roll.randint(300_000, 800_000),
                    fault="explicit", amount=roll.randint(5, 15), culprit="tidy_up"))


@pytest.mark.parametrize("version", VERSIONS)
def test_memory_outside_the_heap(run, roll, version):
    """The advice adds at most a gigabyte, which cannot cure a larger heap on a slow host."""
    check(run, case(version, "external_memory", kept=roll.randint(1_400_000, 1_700_000),
                    linger=roll.randint(10, 20), fault="buffers", amount=roll.randint(12, 16) << 20,
                    seconds=3))


@pytest.mark.parametrize("version", VERSIONS)
def test_major_collections_that_free_nothing(run, roll, version):
    check(run, case(version, "futile_collections", kept=roll.randint(300_000, 500_000),
                    basket=roll.randint(25_000, 30_000),
                    env={"RUBY_GC_HEAP_OLDOBJECT_LIMIT_FACTOR": 0.9}))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_small_heap(run, roll, version):
    check(run, case(version, "small_heap", kept=roll.randint(10_000, 50_000),
                    basket=roll.randint(30_000, 50_000), linger=roll.randint(3, 8), seconds=4))


@pytest.mark.parametrize("version", service.wide("debian", "4.0"))
def test_a_leak(run, roll, version):
    check(run, case(version, "leak", fault="leak", amount=roll.randint(2000, 4000),
                    culprit="dump_all", cost=growth, env={"RUBY_GC_HEAP_GROWTH_MAX_SLOTS": 100_000},
                    seconds=12))
