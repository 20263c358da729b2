"""Each sickness of Node.js, and its cure."""
from pathlib import Path

import pytest

from findings import service
from findings.harness import PROGRAMS, check, growth, kinds, settings_in, watch
from support.conda import environment

VERSIONS = service.wide(18, "system", 22, 24, 26)
OBJECT_BYTES = 104


def case(version, kind, **options):
    root = Path("/usr") if version == "system" else environment(f"node{version}",
                                                                f"nodejs={version}")
    return service.case(kind, [root / "bin/node", "--expose-gc"], [PROGRAMS / "service.js"],
                        **options)


@pytest.mark.parametrize("version", ["system", *service.wide(26)])
def test_explicit_collections(run, roll, version):
    check(run, case(version, "explicit_collections", kept=roll.randint(200_000, 500_000),
                    fault="explicit", amount=roll.randint(5, 20), culprit="tidyUp", seconds=1))


@pytest.mark.parametrize("version", VERSIONS)
def test_buffers(run, roll, version):
    check(run, case(version, "external_memory", kept=roll.randint(300_000, 600_000),
                    linger=roll.randint(8, 12), fault="buffers", amount=roll.randint(4, 10) << 20,
                    culprit="Reuse Buffers"))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_small_young_space(run, roll, version):
    check(run, case(version, "small_young_space", rate=1000, basket=roll.randint(5000, 8000),
                    linger=1, flags=("--max-semi-space-size=4",), seconds=4))


@pytest.mark.parametrize("version", service.wide("system", 24, 26))
def test_objects_that_outlast_the_young_space(run, roll, version):
    """V8 learns to allocate them in the old one. Growing that would not halve the cost."""
    sick = watch(run, case(version, None, basket=roll.randint(40_000, 50_000), linger=3, seconds=4,
                           flags=("--max-semi-space-size=4",)))
    assert sick["cycles"] > 10 and "small_heap" not in kinds(sick)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_heap_at_its_limit(run, roll, version):
    kept = roll.randint(1_000_000, 1_500_000)
    check(run, case(version, "heap_at_limit", kept=kept, basket=2000, linger=roll.randint(30, 50),
                    flags=(f"--max-old-space-size={kept * OBJECT_BYTES // 760_000}",
                           "--max-semi-space-size=2"),
                    seconds=4))


@pytest.mark.parametrize("version", VERSIONS)
def test_a_small_heap(run, roll, version):
    kept = roll.randint(1_000_000, 1_500_000)
    check(run, case(version, "small_heap", kept=kept, basket=roll.randint(3000, 4000), linger=50,
                    flags=(f"--max-old-space-size={kept * OBJECT_BYTES // 600_000}",
                           "--max-semi-space-size=16"),
                    fault="scattered", seconds=8))


@pytest.mark.parametrize("version", service.wide("system", 24))
def test_a_leak(run, roll, version):
    check(run, case(version, "leak", fault="leak", amount=roll.randint(1000, 1500),
                    flags=("--max-old-space-size=256", "--max-semi-space-size=2"),
                    culprit="HeapSnapshot", cost=growth, seconds=9))


@pytest.mark.wide
def test_no_size_is_advised_that_the_cgroup_cannot_hold(run):
    sick = watch(run, case("system", None, kept=1_000_000, basket=2000, linger=40, seconds=4,
                           flags=("--max-old-space-size=140", "--max-semi-space-size=2"),
                           memory=260 << 20))
    assert kinds(sick)[0] == "heap_at_limit"
    assert "cgroup" in sick["findings"][0]["advice"] and not settings_in(sick["findings"][0])


@pytest.mark.wide
def test_deno_gets_its_own_form_of_the_flags(run, roll):
    deno = environment("deno2.3", "deno=2.3") / "bin/deno"
    check(run, service.case(
        "small_heap", [deno, "run", "--allow-env"], [PROGRAMS / "service.js"], kept=1_000_000,
        basket=roll.randint(4000, 5000), linger=50, seconds=6,
        env={"DENO_V8_FLAGS": "--max-old-space-size=200", "DENO_NO_UPDATE_CHECK": 1,
             "DENO_DIR": run.folder}))
