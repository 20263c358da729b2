"""Runtimes from conda-forge, installed under CACHE when first asked for."""
import fcntl
import shutil
import subprocess

from support.paths import CACHE


def environment(name, *packages):
    """The folder of the environment `name`, such as environment("jdk21", "openjdk=21")."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        unfinished = CACHE / f"{name}.unfinished"
        if unfinished.exists() or not (folder / "conda-meta").exists():
            assert shutil.which("micromamba"), "this test needs micromamba on the PATH"
            unfinished.touch()
            shutil.rmtree(folder, ignore_errors=True)
            subprocess.run(["micromamba", "create", "-q", "-y", "-p", folder, "--override-channels",
                            "-c", "conda-forge", *packages], check=True)
            unfinished.unlink()
    return folder
