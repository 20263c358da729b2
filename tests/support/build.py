"""Builds the programs that the tests trace."""
import hashlib
import subprocess

from support.paths import BUILT, JDK, PROGRAMS, ROOT


def built(name, inputs, command):
    """The output of `command(path)`, made again only when an input or the command changes."""
    digest = hashlib.sha1(repr([str(word) for word in command("")]).encode())
    for path in inputs:
        digest.update(path.read_bytes())
    output = BUILT / digest.hexdigest()[:12] / name
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        subprocess.run(command(output), check=True)
    return output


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


def java_classes(source):
    source = PROGRAMS / source
    return built("classes", [source], lambda output: [JDK / "bin/javac", "-d", output, source])
