"""The manual's table of builds, made from BUILDS. To rewrite it: make docs"""
import collections
import re

from conformance.harness import builds
from support.paths import ROOT

PAGE = ROOT / "docs/runtimes.md"
HEAD = "| Runtime | Versions | Builds and modes |\n|---|---|---|\n"
TITLES = {"hotspot": "HotSpot", "go": "Go", "cpython": "CPython", "node": "Node.js", "deno": "Deno",
          "ruby": "Ruby", "dotnet": ".NET", "boehm": "Boehm", "julia": "Julia", "php": "PHP",
          "ghc": "GHC", "ocaml": "OCaml", "lua": "Lua"}


def rows(runtime, versions):
    """Versions with the same variants share a row."""
    shared = collections.defaultdict(list)
    for version in sorted(versions, key=lambda text: [*map(int, re.findall(r"\d+", text))]):
        shared[", ".join(sorted(versions[version]))].append(version)
    return [f"| {TITLES.get(runtime, runtime)} | {', '.join(names)} | {variants} |\n"
            for variants, names in shared.items()]


def table():
    """A build's name is RUNTIME-VERSION or RUNTIME-VERSION-VARIANT."""
    found = {runtime: collections.defaultdict(list) for runtime in TITLES}
    for build in builds():
        runtime, version, variant = [*build.name.split("-", 2), "plain"][:3]
        found.setdefault(runtime, collections.defaultdict(list))[version].append(variant)
    return HEAD + "".join(row for runtime in found for row in rows(runtime, found[runtime]))


def page():
    text, count = re.subn(re.escape(HEAD) + r"(\|.*\n)*", table(), PAGE.read_text())
    assert count == 1
    return text


if __name__ == "__main__":
    PAGE.write_text(page())
