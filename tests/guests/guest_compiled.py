"""Go and native code on arm64: what each version's code confirms, counts, heap and stacks."""
import dataclasses
import json
import os
import re

import pytest

from conformance import runtime_go, test_go_stacks as stacks
from conformance.harness import measure
from e2e import test_native_stacks as native
from guests.arm64_programs import FOLDER

oldest_and_newest = pytest.mark.parametrize("version", ["1.20", runtime_go.VERSIONS[-1]])


@pytest.fixture(autouse=True)
def programs_from_the_host(monkeypatch):
    def program(version, variant, source="churn.go"):
        return FOLDER / version / source.removesuffix(".go")

    monkeypatch.setattr(runtime_go, "program", program)
    monkeypatch.setattr(stacks, "program", program)
    monkeypatch.setattr(native, "callers", lambda *flags, **_: FOLDER / f"callers{flags[-1]}")


@pytest.mark.parametrize("version", runtime_go.VERSIONS)
def test_the_pacer_is_read_where_dwarf_has_it(run, version):
    listing = run.gcbpf("list", "-v", "--exe", FOLDER / version / "stacks").finish().out
    assert "does not show" not in listing and "has no" not in listing, listing
    assert ([int(offset) for offset in re.findall(r"%x0->(\d+)", listing)]
            == json.loads((FOLDER / version / "offsets").read_text()))


@oldest_and_newest
def test_counts_causes_heap_and_settings(run, version):
    build = dataclasses.replace(runtime_go.build(version, "stripped"), rounds=4)
    process, account = measure(run, build)
    assert process["pauses"]["count"] == account.pauses
    runtime_go.check(process, account)


@oldest_and_newest
def test_the_memory_limit(run, version):
    target = run.target(FOLDER / version / "stacks", env={**os.environ, "GOMEMLIMIT": "77MiB"})
    settings = run.trace("--json", "-p", target.pid).stop().process["settings"]
    assert settings == {"GOGC": -1, "GOMEMLIMIT": 77 << 20, "GOMAXPROCS": 2}


@oldest_and_newest
def test_triggers(run, version):
    stacks.test_every_request_has_the_stack_of_runtime_callers(run, version, "", 100)


@oldest_and_newest
def test_late_goroutines(run, version):
    stacks.test_a_late_goroutine_is_named_in_its_assembly(
        run, version, "", "search", "indexbyte", ["bytes.IndexByte", "main.search"])


@oldest_and_newest
def test_allocators(run, version):
    _, process = stacks.traced(run, version, "", "allocate 40", "--events", "allocs")
    assert {"main.small", "main.large"} <= {
        name for origin in process["allocation_stacks"] for name in stacks.names(origin)}


def test_native_stacks(run):
    native.test_a_request_is_charged_for_a_collection_on_another_thread(run)
    native.test_unloaded_libraries_keep_their_names_though_they_had_one_address(run)


def test_native_code_without_frame_pointers(run):
    """Such code may still save the pair, but not make it a frame."""
    _, process = native.traced(run, native.callers("-fomit-frame-pointer"), "mixed 1000")
    assert native.by_names(process, True, 3).keys() == {"ask < request"}
