"""Runs `report`, and reads and makes up recordings with Google's protobuf library."""
import functools
import gzip
import importlib.util
import json
import subprocess

from support.build import built
from support.paths import GCBPF, ROOT
from support.processes import PATIENCE

START_NS = 1_800_000_000 * 10**9
ORIGIN_KINDS = {"automatic": 0, "explicit": 1, "late": 2, "allocation": 4}


def gcbpf(*arguments, status=0, **options):
    result = subprocess.run([str(word) for word in (GCBPF, *arguments)], capture_output=True,
                            text=True, timeout=PATIENCE, **options)
    assert result.returncode == status, result.stderr + result.stdout
    return result


def report(*arguments, **options):
    return json.loads(gcbpf("report", "--json", *arguments, **options).stdout)


def only_process(*arguments, **options):
    (process,) = report(*arguments, **options)["processes"]
    return process


def events(*arguments):
    lines = gcbpf("report", "--events", "--json", *arguments).stdout.splitlines()
    return [json.loads(line) for line in lines]


@functools.cache
def schema():
    source = ROOT / "include/recording.proto"
    path = built("recording_pb2.py", [source], lambda output: [
        "protoc", f"-I{source.parent}", f"--python_out={getattr(output, 'parent', '')}", source])
    specification = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def read_messages(path):
    """The header and the blocks."""
    data, at, messages = gzip.decompress(path.read_bytes()), 0, []
    while at < len(data):
        length = shift = 0
        while shift == 0 or data[at - 1] & 0x80:
            length |= (data[at] & 0x7f) << shift
            at, shift = at + 1, shift + 7
        kind = schema().Block if messages else schema().Header
        messages.append(kind.FromString(data[at:at + length]))
        at += length
    return messages


def delimited(data):
    prefix, rest = bytearray(), len(data)
    while rest > 0x7f:
        prefix.append(rest & 0x7f | 0x80)
        rest >>= 7
    return bytes(prefix) + bytes([rest]) + data


def write_messages(path, messages):
    path.write_bytes(gzip.compress(
        b"".join(delimited(message.SerializeToString()) for message in messages), 1))
    return path


def header(**fields):
    return schema().Header(**{"magic": "gcbpf recording", "version": 1, "host": "alpha",
                              "start_ns": START_NS, **fields})


def changes(numbers):
    return [number - last for last, number in zip([0, *numbers], numbers)]


def block_of(pauses, elapsed_ns, name="young", pid=100, heaps=None):
    """A whole recording's one block. A pause is its start after START_NS, and its length."""
    zeros = [0] * len(pauses)
    befores, afters = [[change + (change >= 0) for change in changes(sizes)]
                       for sizes in zip(*heaps)] if heaps else (zeros, zeros)
    return schema().Block(
        start_ns=START_NS, end_ns=START_NS + elapsed_ns, interval_start_ns=START_NS,
        interval_ns=elapsed_ns, ends_interval=True, is_last=True, strings=["", name],
        processes=[{"id": 1, "pid": pid, "comm": "app", "runtime": "gcbpf", "tells_pauses": True}],
        paths=[{"name": 1}], tracks=[{"kind": "STOP", "tid": pid}],
        tallies=[{"observed_ns": elapsed_ns, "exited": True}],
        events={"track": zeros, "cycle": zeros, "anchor": zeros, "child_ns": zeros,
                "cpu_ns": zeros, "safepoint_ns": zeros,
                "duration_ns": [length for _, length in pauses],
                "end_ns": changes([START_NS + start + length for start, length in pauses]),
                "heap_before": befores, "heap_after": afters})


def made_up(path, lengths, period_ns=10**8, host="alpha", **options):
    """A recording with a pause of each length, one in each period."""
    pauses = [(i * period_ns, int(length)) for i, length in enumerate(lengths)]
    block = block_of(pauses, max(len(pauses), 1) * period_ns, **options)
    return write_messages(path, [header(host=host), block])


def add_origins(block, *origins):
    """Gives the block's process lone origins. Each is a dict with a `kind` from ORIGIN_KINDS, and
    any of the sums. Its `stack` is of functions, innermost first; "lib." begins a library's."""
    table, columns = block.stacks, block.lone_origins
    table.strings.extend(["", "app.src"])
    for i, origin in enumerate(origins):
        caller = 0
        for line, function in enumerate(reversed(origin.get("stack", [])), 1):
            table.calls.add(caller=caller, function=len(table.strings), file=1, line=line,
                            is_library=function.startswith("lib."))
            table.strings.append(function)
            caller = len(table.calls)
        table.stacks.add(call=caller, is_cut=origin.get("is_cut"), object_class=len(table.strings))
        table.strings.append(origin.get("class", ""))
        row = {"samples": origin.get("count", 1), "count": 1, **origin, "stack": i + 1,
               "kind": ORIGIN_KINDS[origin["kind"]], "time_ns": 0 if i else START_NS}
        for field in columns.DESCRIPTOR.fields:
            getattr(columns, field.name).append(row.get(field.name, 0))
    return block


def with_origins(path, *origins, seconds=10, **options):
    block = block_of([(0, 10**6)], seconds * 10**9, **options)
    return write_messages(path, [header(), add_origins(block, *origins)])
