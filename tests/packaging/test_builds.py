"""The build with other compilers, C libraries and distributions than CI's."""
import os
import re
import subprocess

import pytest

from support import conda
from support.debian import Fresh
from support.packaging import assert_traced, make, shell, trace_python
from support.paths import GCBPF, ROOT

JOBS = f"-j{os.cpu_count()}"
BUILD_PACKAGES = (ROOT / "scripts/packages/build.txt").read_text().split()
UNCHECKED = {"libc6-dev", "libbz2-dev"}  # come with the compiler, or are only for `make static`


def test_it_needs_nothing_newer_than_glibc_2_34():
    versions = re.findall(r"GLIBC_2\.(\d+)", shell('readelf -V "$1"', GCBPF))
    assert max(map(int, versions)) == 34


def test_make_names_a_missing_library_before_it_compiles(tmp_path):
    done = subprocess.run(["make", "-C", ROOT, f"BUILD={tmp_path}"], capture_output=True, text=True,
                          env={"PATH": os.environ["PATH"], "PKG_CONFIG_LIBDIR": str(tmp_path)})
    assert done.returncode and "apt install lib" in done.stderr and "libbpf-dev" in done.stderr
    assert list(tmp_path.iterdir()) == [] and "pkg-config search path" not in done.stderr


@pytest.mark.parametrize("release, expected", [
    ("ID=ubuntu\nID_LIKE=debian", ["apt install", *set(BUILD_PACKAGES) - UNCHECKED]),
    ('ID="rocky"\nID_LIKE="rhel centos fedora"', ["dnf install", "glib2-devel", "libbpf-devel"]),
    ("ID=arch", ["pacman -S", " glib2 "]),
    ("ID=gentoo", ["Debian calls them", "glib-2.0 2.68 or newer"])])
def test_packages_have_the_distributions_names(tmp_path, release, expected):
    (tmp_path / "release").write_text(release)
    said = shell("""mkdir bin; ln -s /usr/bin/sed /usr/bin/cut bin
        ! PATH=bin CC=cc CLANG=clang BPFTOOL=bpftool PKG_CONFIG=pkg-config "$1" release""",
                 ROOT / "scripts/check-build-needs", cwd=tmp_path)
    assert [words for words in expected if words not in said] == []


def test_a_warning_fails_only_cis_compilers(tmp_path):
    def errors(*settings):
        commands = make("-n", f"{tmp_path}/user/main.o", f"BUILD={tmp_path}", *settings)
        return commands.count("-Werror")

    assert errors("WERROR=") == errors("WERROR=1", "CC=true", "CLANG=true") == 2
    assert errors("WERROR=", "CC=true", "CLANG=true") == errors("WERROR=0") == 0


@pytest.mark.wide
def test_clang_21(tmp_path):
    clang = conda.environment("clang21", "clang=21") / "bin/clang"
    make(JOBS, f"BUILD={tmp_path}", f"CLANG={clang}", "WERROR=1")
    assert_traced(shell(trace_python(tmp_path / "gcbpf")))


@pytest.mark.wide
def test_the_headers_of_glibc_2_34_and_linux_5_14(tmp_path):
    """They are those of RHEL 9. The other libraries, and so the linking, are this host's."""
    root = conda.environment("glibc2.34", "sysroot_linux-64=2.34")
    make(JOBS, f"BUILD={tmp_path}", "WERROR=1", "CFLAGS=-O0", "HARDENING=",
         f"CPPFLAGS=--sysroot={root}/x86_64-conda-linux-gnu/sysroot -idirafter /usr/include "
         "-idirafter /usr/include/x86_64-linux-gnu")
    assert_traced(shell(trace_python(tmp_path / "gcbpf")))


@pytest.mark.wide
@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_debian(suite):
    with Fresh(suite) as debian:
        debian.clone()
        debian.run(f"""cd clone; scripts/install-packages scripts/packages/build.txt
            make {JOBS} WERROR=1 all static; make deb
            apt-get -qq install --no-install-recommends ./build/gcbpf_*.deb python3""")
        for gcbpf in ("gcbpf", "clone/build/gcbpf-static"):
            assert_traced(debian.run(trace_python(gcbpf)))
