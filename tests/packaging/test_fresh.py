"""gcbpf on a fresh debootstrap of Debian 12."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.debian import Fresh
from support.packaging import assert_traced, deb, shell, trace_python

pytestmark = pytest.mark.wide

CHECK_UNIT = """
[Unit]
Wants=dbus.socket
SuccessAction=poweroff-force
FailureAction=poweroff-force
[Service]
Type=oneshot
ExecStart=python3 /service_check.py
ExecStopPost=journalctl -u gcbpf --no-pager
StandardOutput=tty
TTYPath=/dev/ttyS0
"""


def test_a_clone_needs_only_the_two_commands_of_the_readme():
    """`make test` runs one test of each file, or with GCBPF_TEST_FRESH=all, every test."""
    is_whole = os.environ.get("GCBPF_TEST_FRESH") == "all"
    sample = "" if is_whole else "PYTHONPATH=tests PYTEST_PLUGINS=support.sample"
    with Fresh() as debian:
        debian.clone()
        assert "Remove that call of gc.collect()" in debian.run("cd clone; make demo")
        debian.run("make -C clone install")
        assert_traced(debian.run(trace_python("/usr/local/bin/gcbpf")))
        assert " passed" in debian.run(f"cd clone; {sample} make test PYTEST_FLAGS=--tb=short")


def test_the_deb_installs_and_its_service_runs_under_systemd(tmp_path):
    with Fresh() as debian:
        shutil.copy(deb(), debian.root / "gcbpf.deb")
        shutil.copy(Path(__file__).with_name("service_check.py"), debian.root)
        install = "apt-get -qq install --no-install-recommends"
        debian.run(f"apt-get -qq update; {install} /gcbpf.deb python3")
        assert_traced(debian.run(trace_python("gcbpf")))

        # The cloud kernel has NVMe and ext4 built in, so it needs no initramfs.
        debian.run(f"""{install} systemd dbus; cd /var/cache/apt/archives
            kernel=$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends://p')
            apt-get -qq download $kernel
            dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x -C / ./boot
            apt-get clean; rm /usr/sbin/policy-rc.d""")
        debian.write("etc/systemd/system/check.service", CHECK_UNIT)
        disk, (kernel,) = tmp_path / "disk", debian.root.glob("boot/vmlinuz-*")
        shell('/sbin/mke2fs -q -t ext4 -d "$1" "$2" 1G', debian.root, disk)
        console = subprocess.run([
            "qemu-system-x86_64", "-accel", "tcg", "-m", "1G", "-nographic", "-no-reboot",
            "-nic", "none", "-drive", f"file={disk},format=raw,if=none,id=disk,cache=unsafe",
            "-device", "nvme,drive=disk,serial=0", "-kernel", kernel, "-append",
            "root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 init=/lib/systemd/systemd "
            "rootdelay=1 systemd.unit=check.service"],
            stdin=subprocess.DEVNULL, capture_output=True, timeout=600).stdout.decode("latin-1")
        disk.unlink()
    print(console)
    assert "The service works." in console
    assert "Saw " in console and ": gcbpf: " not in console
