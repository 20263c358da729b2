"""Damaged recordings: what is whole is read, the rest is named, and no figure is false."""
import bisect
import json
import random
import subprocess
import zlib

import pytest

from support.build import c_program
from support.paths import GCBPF, ROOT
from support.processes import Processes
from support.recordings import events, gcbpf, read_messages, report

FIRST_VERSION = ROOT / "tests/recordings/version1.rec"
FLUSH = b"\0\0\xff\xff"


class Original:
    """`third` is where the block ends that brings a third of the events."""

    def __init__(self, path):
        self.path, self.data, self.events = path, path.read_bytes(), events(path)
        self.pauses = [event for event in self.events if event["kind"] == "pause"]
        self.third = bisect.bisect_left(range(len(self.data)), len(self.events) / 3,
                                        key=lambda length: len(listed(self.data[:length]).stdout
                                                               .splitlines()))


def listed(data, path=None):
    """Without a path, through a pipe."""
    if path:
        path.write_bytes(data)
    return subprocess.run([GCBPF, "report", "--events", "--json", path or "-"],
                          input=b"" if path else data, capture_output=True)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    """The two new ones have seventy blocks or more, with a few pauses in each."""
    folder = tmp_path_factory.mktemp("originals")
    with Processes(folder) as run:
        script = run.target(c_program("script.c"))
        recorders = [run.trace("record", "-p", script.pid, "-i", "0.01", "-o", folder / name, *more,
                               progress=True)
                     for name, more in (("plain.rec", []), ("flight.rec", ["--last", "1h"]))]
        for done in range(1, 71):
            script.ask("repeat 5 begin gc young spin 30 heap 9000 1000 end gc done")
            for recorder in recorders:
                recorder.await_err(f" {10 * done} events")
        for recorder in recorders:
            recorder.stop()
    return {"first": Original(FIRST_VERSION), "plain": Original(folder / "plain.rec"),
            "flight": Original(folder / "flight.rec")}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "gc.rec"


def flip(data, at, bit=0):
    return data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1:]


def zero(data, at, length):
    return data[:at] + bytes(length) + data[at + length:]


DAMAGE = {
    "cut": lambda data, at, choose: data[:at],
    "flipped": lambda data, at, choose: flip(data, at, choose(8)),
    "zero tail": lambda data, at, choose: zero(data, at, len(data) + choose(2) * 4096 - at),
    "zero run": lambda data, at, choose: zero(data, at, min(1 + choose(200), len(data) - at)),
    "cut and flipped": lambda data, at, choose: flip(data, choose(at), choose(8))[:at],
}


def without_host(event):
    return {key: value for key, value in event.items() if key != "host"}


def is_shown_as(true, shown):
    """A stack is written once. If that block is lost, later triggers are named "other"."""
    if shown.get("trigger", {}).get("name") == "other" and "trigger" in true:
        true = {**true, "trigger": {**shown["trigger"], "stack": []}}
    return without_host(true) == without_host(shown)


def check_nothing_false(original, data, path):
    """Returns how many events were read."""
    done = listed(data, path)
    shown, true = map(json.loads, done.stdout.splitlines()), iter(original.events)
    assert all(any(is_shown_as(own, event) for own in true) for event in shown)  # in their order
    count, said = len(done.stdout.splitlines()), done.stderr.decode()
    assert len(said.splitlines()) <= 1
    if done.returncode:
        assert done.returncode == 1 and data[:200] != original.data[:200], said
    else:
        assert count == len(original.events) or "is incomplete" in said
    return count


# Without checksums, nothing can show a flip in a file that has also lost its CRC.
@pytest.mark.parametrize("name, kind", [
    (name, kind) for name in ("first", "plain", "flight") for kind in DAMAGE
    if (name, kind) != ("first", "cut and flipped")])
def test_no_damage_shows_a_false_event(originals, path, name, kind):
    original, choose = originals[name], random.Random(f"{name} {kind}").randrange
    for number in range(30):
        at = choose(1, len(original.data))
        count = check_nothing_false(original, DAMAGE[kind](original.data, at, choose),
                                    path if number % 5 else None)
        if name != "first" and kind != "cut and flipped" and at > original.third:
            assert count >= len(original.events) / 3


def paused(result):
    (process,) = result["processes"]
    return process["pauses"]


@pytest.mark.parametrize("name", ["plain", "flight"])
def test_the_blocks_after_a_damaged_one_are_read_and_the_gap_is_named(originals, path, name):
    original = originals[name]
    path.write_bytes(zero(original.data, original.third - 20, 100))
    result, shown = report(path), [event for event in events(path) if event["kind"] == "pause"]
    assert (shown[0], shown[-1]) == (original.pauses[0], original.pauses[-1])
    assert paused(result)["count"] == len(shown) < len(original.pauses)
    assert paused(result)["max_ns"] == max(pause["duration_ns"] for pause in shown)

    (source,), (process,) = result["recordings"], result["processes"]
    assert result["incomplete"] and source["skipped_bytes"] >= 90 and not source["unchecked"]
    assert process["cycles"] == len(shown)
    assert process["observed_ns"] + source["skipped_ns"] == pytest.approx(
        report(original.path)["processes"][0]["observed_ns"], rel=0.01)
    assert process["allocated_bytes_per_second"] == process["reclaimed_bytes_per_second"]
    assert "skipped" in source["caveat"] and "in 1 gap" in source["caveat"]
    assert source["caveat"] in " ".join(gcbpf("report", path).stdout.split())
    assert source["caveat"] in gcbpf("report", path, "--html").stdout
    assert "Cannot tell" in gcbpf("diff", original.path, path, "--threshold", 1000, status=4).stdout


def test_a_flip_near_the_end_costs_only_the_last_block(originals, path):
    for name in ("first", "plain"):
        original = originals[name]
        last = read_messages(original.path)[-1]
        for back in (*range(1, 12), 20, 30):
            data = flip(original.data, len(original.data) - back, back % 8)
            assert check_nothing_false(original, data, path) >= len(original.events) - len(
                last.events.track) > 0


def test_zeros_after_a_whole_file_cost_nothing(originals, path):
    for original in originals.values():
        path.write_bytes(original.data + bytes(5000))
        result = report(path)
        assert result["processes"] == report(original.path)["processes"]
        assert "incomplete" not in result and result["recordings"][0]["skipped_bytes"] == 5000


def test_a_damaged_header_costs_only_the_hosts_name(originals, path):
    for original in originals.values():
        assert check_nothing_false(original, flip(original.data, 40), path) == len(
            original.events)
        assert "host" not in report(path)["recordings"][0]


def test_a_crashed_file_without_checksums_is_read_and_called_unchecked(path):
    data = FIRST_VERSION.read_bytes()
    path.write_bytes(zero(data, data.index(FLUSH) + 50, len(data)))
    result = report(path)
    assert result["processes"] and result["recordings"][0]["unchecked"]
    assert "No checksum covers" in result["recordings"][0]["caveat"]


def test_a_checksum_is_as_the_schema_says(originals):
    header, *blocks = read_messages(originals["plain"].path)
    assert header.has_checksums and len(blocks) >= 50
    for block in blocks:
        checksum = block.checksum
        block.ClearField("checksum")
        assert checksum == zlib.crc32(block.SerializeToString())
