"""The man page and both completions cover what --help says."""
import re

import pytest

from support.packaging import make, shell
from support.paths import GCBPF, ROOT
from support.processes import wait_for
from support.terminal import Terminal

COMPLETION = ROOT / "packaging/completion"
SHELLS = {
    "bash": (["bash", "--norc"],
             "bind 'set show-all-if-ambiguous on'; . /usr/share/bash-completion/bash_completion; "
             f". {COMPLETION}/gcbpf.bash"),
    "zsh": (["zsh", "-f"], "bindkey -e; fpath+=($PWD); autoload compinit; compinit -u -D"),
}


@pytest.fixture(scope="module")
def options():
    """Each command's long options, from --usage, which the files under test do not read."""
    commands = re.findall(r"^  gcbpf (\w+)  ", shell('"$1" --help', GCBPF), re.M)
    assert {"log", "top", "list", "record", "report", "serve", "doctor"} <= set(commands)
    return {command: set(re.findall(r"\[(--[\w-]+)", shell(f'"$1" {command} --usage', GCBPF)))
            for command in ["", *commands]}


def test_the_man_page(options, tmp_path):
    make("install", f"PREFIX={tmp_path}")
    page = shell("MANWIDTH=200 LC_ALL=C.UTF-8 man --warnings=w -l share/man/man1/gcbpf.1 2>log",
                 cwd=tmp_path)
    assert (tmp_path / "log").read_text() == "" and "@" not in page.split("FILES")[-1]
    narrow = shell("MANWIDTH=80 LC_ALL=C.UTF-8 man -l share/man/man1/gcbpf.1", cwd=tmp_path)
    assert max(map(len, narrow.partition("FILES")[0].splitlines())) <= 80
    sections = re.split(r"^   gcbpf ?([a-z]*).*$", page, flags=re.M)[1:]
    assert sections[::2] == list(options)
    for command, text in zip(sections[::2], sections[1::2]):
        common = {"--help", "--usage", "--version"} if command else set()
        assert options[command] - common <= set(re.findall(r"--[\w-]+", text)), command


@pytest.mark.parametrize("name", SHELLS)
def test_completion(run, options, name):
    command, setup = SHELLS[name]
    (run.folder / "_gcbpf").symlink_to(COMPLETION / "gcbpf.zsh")
    (run.folder / "yesterday.rec").touch()
    with Terminal(run, "env", "-C", run.folder, f"PATH={GCBPF.parent}:/usr/bin:/bin", "HISTFILE=",
                  *command, columns=200, rows=60) as terminal:
        def offers(line, *expected):
            terminal.type("C-e", "C-u", "clear; echo $((6 * 7))", "Enter")
            wait_for(lambda: terminal.text().startswith("42\n") and "gcbpf" not in terminal.text(),
                     "a clear screen")
            terminal.type(line, "Tab")
            wait_for(lambda: set(expected) <= set(re.findall(r"[\w.-]+", terminal.text())),
                     f"{line} to offer {expected}")

        terminal.type(setup, "Enter")
        offers("gcbpf ", *filter(None, options))
        for command, names in options.items():
            offers(f"gcbpf {command} --", *names)
        offers("gcbpf top --sort p9", "p99")
        offers("gcbpf top --sort=sh", "share")
        offers("gcbpf --events chu", "chunks")
        offers("gcbpf report yest", "yesterday.rec")
        offers("gcbpf record -o yest", "yesterday.rec")
        offers("gcbpf log -- unshar", "unshare")
