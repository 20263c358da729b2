import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
GCBPF = Path(os.environ.get("GCBPF", ROOT / "build/gcbpf"))
PROGRAMS = ROOT / "tests/programs"
BUILT = Path(os.environ.get("GCBPF_TEST_BUILT", ROOT / "build/programs"))
# What is downloaded for the tests, and kept between runs.
CACHE = Path(os.environ.get("GCBPF_TEST_CACHE", "/var/cache/gcbpf-test"))

PYTHON = "/usr/bin/python3"
JDK = next(Path("/usr/lib/jvm").glob("java-17-openjdk-*"), Path("/usr"))
