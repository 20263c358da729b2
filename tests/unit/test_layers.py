"""Includes run one way, as docs/architecture.md says."""
import graphlib
import re

from support.paths import ROOT

LAYERS = """base model findings resolve runtimes definitions attach scope files decode targets trace
    io output recording report serve otlp top cli""".split()


def includes():
    for path in ROOT.glob("user/*/*.[ch]"):
        for name in re.findall(r'^#include "(\w+/\w+\.h)"', path.read_text(), re.M):
            yield path.relative_to(ROOT / "user").as_posix(), name


def rank(path):
    return LAYERS.index(path.split("/")[0])


def test_no_folder_includes_a_later_one():
    assert [pair for pair in includes() if rank(pair[1]) > rank(pair[0])] == []


def test_there_is_no_cycle_among_folders_or_headers():
    graph = graphlib.TopologicalSorter()
    for path, name in includes():
        graph.add(path, name)
        if path.split("/")[0] != name.split("/")[0]:
            graph.add(path.split("/")[0], name.split("/")[0])
    assert len(list(graph.static_order())) > len(LAYERS)
