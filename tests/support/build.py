"""Builds the programs that the tests trace."""
import fcntl
import hashlib
import os
import shutil
import subprocess

from support.paths import BUILT, JDK, PROGRAMS, ROOT


def made_once(folder, fill):
    """Of the processes that ask at the same time, one calls `fill()` and the others wait."""
    done = folder.with_suffix(".done")
    if not done.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill()
                done.touch()


def built(name, inputs, command):
    """The output of `command(path)`, made again only when an input or the command changes."""
    digest = hashlib.sha1(repr([str(word) for word in command("")]).encode())
    for path in inputs:
        digest.update(path.read_bytes())
    digest.update(name.encode())
    shared = BUILT / digest.hexdigest()[:12]
    made_once(shared, lambda: subprocess.run(command(shared / name), check=True))
    # Probes go into a file, so tests that run side by side must not share one.
    if not (worker := os.environ.get("PYTEST_XDIST_WORKER")):
        return shared / name
    own = BUILT / worker / shared.name
    made_once(own, lambda: shutil.copytree(shared, own, symlinks=True, dirs_exist_ok=True))
    return own / name


def c_program(source, *flags, compiler="gcc", name=None, more=()):
    """`source` is a name in tests/programs, or a path. `more` are further sources."""
    sources = [PROGRAMS / path for path in (source, *more)]
    headers = [ROOT / "probes/gcbpf.h", *sorted(sources[0].parent.glob("*.h"))]
    return built(name or sources[0].stem, sources + headers, lambda output: [
        *compiler.split(), "-O2", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-pthread",
        "-I", ROOT / "probes", *sources, *flags, "-o", output])


def go_program(source):
    source = PROGRAMS / source
    return built(source.stem, [source], lambda output: [
        "env", "CGO_ENABLED=0", f"GOCACHE={BUILT}/go-cache", "/usr/bin/go", "build", "-o", output,
        source])


def java_classes(source, release=17):
    source = PROGRAMS / source
    return built("classes", [source], lambda output: [JDK / "bin/javac", "--release", str(release),
                                                      "-d", output, source])
