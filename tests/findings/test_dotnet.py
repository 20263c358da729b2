"""Each sickness of .NET, and its cure."""
import pytest

from conformance.runtime_dotnet import ENVIRONMENT, MODES, VERSIONS, command
from findings import service
from findings.harness import PROGRAMS, check, growth

pytestmark = pytest.mark.wide
OBJECT_BYTES = 40


@pytest.fixture(params=MODES)
def mode(request):
    return request.param


@pytest.fixture
def case(run, mode, roll):
    version = roll.choice(VERSIONS)
    # Its default goes by the processor's cache, and can be too large to fill while it is watched.
    young = dict.fromkeys(("DOTNET_GCgen0size", "DOTNET_GCGen0MaxBudget"),
                          f"{roll.randint(4, 8) << 20:x}")

    def make(kind, env=(), **options):
        return service.case(kind, command(version, run.folder, PROGRAMS / "Service"),
                            env={**ENVIRONMENT, **MODES[mode], **young, **dict(env)}, **options)
    return make


def test_explicit_collections(run, case, roll):
    sick, _ = check(run, case("explicit_collections", kept=roll.randint(500_000, 1_500_000),
                              fault="explicit", amount=roll.randint(5, 15), culprit="GC.Collect()"))
    assert '"handler"' in sick["findings"][0]["summary"]


def test_memory_pressure(run, case, roll):
    check(run, case("explicit_collections", kept=roll.randint(500_000, 1_500_000), fault="buffers",
                    amount=roll.randint(4, 12) << 20, culprit="GC.AddMemoryPressure()"))


def test_large_arrays(run, case, roll):
    check(run, case("large_objects", kept=roll.randint(2_000_000, 4_000_000), fault="arrays",
                    amount=roll.randint(3, 6) << 20, culprit="ArrayPool"))


def test_finalizers(run, case, roll):
    check(run, case("finalizers", fault="finalizers", amount=roll.randint(12_000, 20_000),
                    culprit="Dispose"))


def test_a_small_young_space(run, case, roll):
    check(run, case("small_young_space", basket=roll.randint(70_000, 90_000),
                    linger=roll.randint(2, 3), seconds=4))


def test_a_heap_at_its_limit(run, case, roll):
    kept, basket, linger = roll.randint(5_000_000, 7_000_000), roll.randint(8000, 10_000), 60
    limit = (kept + basket * linger) * OBJECT_BYTES * 8 // 7
    check(run, case("heap_at_limit", kept=kept, basket=basket, linger=linger, rate=200, seconds=10,
                    env={"DOTNET_GCHeapHardLimit": f"{limit:x}"}))


@pytest.mark.parametrize("mode", ["workstation", "background"])
def test_a_leak(run, case, roll):
    """The server collector would need minutes for enough collections of generation 2."""
    check(run, case("leak", basket=20_000, linger=25, fault="leak",
                    amount=roll.randint(5000, 10_000), culprit="dotnet-gcdump", cost=growth,
                    seconds=10))
