"""Debian's packages and a fresh Debian, unpacked under CACHE. Nothing is installed here."""
import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.paths import CACHE, ROOT

MIRROR = "http://deb.debian.org/debian"


def cached(name, fill):
    """The folder CACHE/name, which `fill(folder)` makes the first time."""
    CACHE.mkdir(parents=True, exist_ok=True)
    folder, unfinished = CACHE / name, CACHE / f"{name}.unfinished"
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            fill(unfinished)
            unfinished.rename(folder)
    return folder


def unpacked(*packages):
    """The files of packages. Installing them instead might start a service."""
    def fill(folder):
        with tempfile.TemporaryDirectory() as downloads:
            download = ["apt-get", "-qq", "-o", "APT::Sandbox::User=root", "download", *packages]
            if subprocess.run(download, cwd=downloads).returncode:
                subprocess.run(["apt-get", "-qq", "update"], check=True)
                subprocess.run(download, cwd=downloads, check=True)
            for package in Path(downloads).glob("*.deb"):
                subprocess.run(["dpkg-deb", "-x", package, folder], check=True)
    return cached(f"deb-{'+'.join(packages)}", fill)


def private_apt(folder, line):
    """Options with which apt has its lists in `folder`, and only one line of sources."""
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "sources").write_text(f"{line}\n")
    return [f"-oDir::Etc::SourceList={folder}/sources", f"-oDir::Etc::SourceParts={os.devnull}",
            f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}"]


@contextlib.contextmanager
def source(package, parent):
    """A package's source as its makers released it, in a folder of `parent`, within the `with`."""
    with tempfile.TemporaryDirectory() as downloads:
        apt = ["apt-get", "-qq", "-oAPT::Sandbox::User=root",
               *private_apt(Path(downloads), f"deb-src {MIRROR} bookworm main")]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "source", "--download-only", package], cwd=downloads, check=True)
        (archive,) = Path(downloads).glob("*.orig.tar.?z")
        (tree := parent / "source").mkdir()
        subprocess.run(["tar", "-xf", archive, "--strip-components=1", "-C", tree], check=True)
    yield tree
    shutil.rmtree(tree)


class Fresh:
    """A copy of the least Debian that has `make`, removed at the end of the `with`."""

    # The mounts and processes are in namespaces of their own, and go with the command.
    ENTER = """
        mount --bind "$0" "$0"; cd "$0"
        mount -t proc proc proc; mount --rbind /sys sys; mount --rbind /dev dev
        pivot_root . mnt; umount -l /mnt; cd /; sh -ec "$1"
    """

    def __init__(self, suite="bookworm"):
        self.suite = suite

    def __enter__(self):
        base = cached(f"debootstrap-{self.suite}", lambda folder: subprocess.run(
            ["unshare", "-m", "debootstrap", "--variant=minbase", "--include=make", self.suite,
             folder], check=True, stdout=subprocess.DEVNULL))
        self.root = Path(tempfile.mkdtemp(prefix="fresh-", dir=CACHE))
        subprocess.run(["cp", "-aT", base, self.root], check=True)
        # It reaches the package mirrors as this host does.
        copy = ["cp", "-L", "--parents", "-t", self.root, "/etc/resolv.conf", "/etc/hosts"]
        subprocess.run([*copy, *Path("/usr/local/share/ca-certificates").rglob("*.crt")],
                       check=True)
        self.write("etc/apt/apt.conf.d/50test", 'Dpkg::Options {"--force-unsafe-io";};\n' +
                   subprocess.check_output(["apt-config", "dump", "--no-empty", "Acquire::http"],
                                           text=True))
        self.write("usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n")
        return self

    def __exit__(self, *exception):
        shutil.rmtree(self.root)

    def clone(self):
        """Puts the project's last commit in /clone."""
        subprocess.run(["git", "clone", "-q", "-u", "git -c safe.directory=\\* upload-pack",
                        f"file://{ROOT}", self.root / "clone"], check=True)

    def write(self, name, text):
        path = self.root / name
        path.write_text(text)
        path.chmod(0o755 if text.startswith("#!") else 0o644)

    def run(self, script):
        """Runs shell commands inside, and returns their output."""
        done = subprocess.run(
            ["env", "-u", "GCBPF", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "-u", "PYTEST_FLAGS",
             "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL=C.UTF-8",
             "DEBIAN_FRONTEND=noninteractive", "unshare", "-mpf", "--kill-child",
             "sh", "-ec", self.ENTER, self.root, script],
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == 0, done.stdout[-8000:]
        return done.stdout
