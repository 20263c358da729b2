"""The manual has every kind of finding, and no other."""
import re

from support.paths import ROOT


def test_the_page_lists_each_kind():
    table = (ROOT / "user/findings/findings.c").read_text()
    page = (ROOT / "docs/findings.md").read_text().partition("## The kinds")[2]
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.M)) - {"kind"} == set(
        re.findall(r'\[FINDING_\w+\] = \{"(\w+)"', table))
