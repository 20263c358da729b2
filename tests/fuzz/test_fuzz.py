"""A short seeded pass of each fuzzer. GCBPF_FUZZ_FACTOR makes it longer."""
import os
import random
import subprocess
from pathlib import Path

import pytest

from support.build import c_program, go_program
from support.conda import environment
from support.paths import JDK, PYTHON, ROOT

pytestmark = pytest.mark.wide

FACTOR = int(os.environ.get("GCBPF_FUZZ_FACTOR", 1))
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
FILES = {
    "header": (lambda: c_program("every_macro.c"), 5000),
    "dwarf": (lambda: c_program("callers.cc", "-g", compiler="g++"), 1000),
    "go": (lambda: go_program("victim.go"), 1500),
    "cpython": (lambda: PYTHON, 300),
    "ruby": (lambda: next(LIBRARIES.glob("libruby-3.1.so.*")), 100),
    "boehm": (lambda: LIBRARIES / "libgc.so.1", 500),
    "hotspot": (lambda: JDK / "lib/server/libjvm.so", 100),
    "dotnet": (lambda: next(environment("dotnet10", "dotnet-runtime=10").rglob("libcoreclr.so")),
               20),
}


@pytest.fixture(scope="module")
def fuzzers():
    subprocess.run(["make", "-C", ROOT, "fuzzers"], check=True, env={"PATH": os.environ["PATH"]})
    return ROOT / "build/fuzz/tests/fuzz"


def fuzz(fuzzer, runs, corpus, *seeds, **environment):
    done = subprocess.run(
        [fuzzer, f"-seed={FACTOR}", f"-runs={runs * FACTOR}", "-timeout=20", "-rss_limit_mb=2048",
         f"-artifact_prefix={corpus}/", corpus, *seeds], text=True, errors="replace",
        stderr=subprocess.PIPE, env={"G_SLICE": "always-malloc", **environment})
    assert done.returncode == 0 and "Done" in done.stderr, done.stderr[-6000:]


@pytest.mark.parametrize("name", FILES)
def test_elf_files(fuzzers, tmp_path, name):
    path, runs = FILES[name]
    generator = random.Random(FACTOR)
    for seed in range(20):
        (tmp_path / str(seed)).write_bytes(generator.randbytes(16 * (seed + 1)))
    fuzz(fuzzers / "fuzz_elf", runs, tmp_path, GCBPF_FUZZ_FILE=path())


@pytest.mark.parametrize("name, runs", [
    ("usdt_argument", 100_000), ("definition", 20_000), ("recording", 5000)])
def test_other_parsers(fuzzers, tmp_path, name, runs):
    fuzz(fuzzers / f"fuzz_{name}", runs, tmp_path, Path(__file__).parent / "seeds" / name)


def test_frames(fuzzers, tmp_path):
    generator = random.Random(FACTOR)
    for seed in range(200):
        (tmp_path / str(seed)).write_bytes(bytes(
            int(256 * generator.random() ** 4) for _ in range(4 * (seed + 1))))
    fuzz(fuzzers / "fuzz_frame", 200_000, tmp_path)
