"""`gcbpf top` in tmux, and without a terminal."""
import re
import shutil

import pytest

from support.build import c_program
from support.paths import GCBPF
from support.processes import wait_for
from support.terminal import Terminal


class Screen(Terminal):
    def shows(self, pattern):
        """Waits until the screen matches, and returns it."""
        def look():
            self.screen = self.text()
            return re.search(pattern, self.screen, re.S)
        try:
            wait_for(look, pattern)
        except AssertionError as error:
            pytest.fail(f"{error}:\n{self.screen}")
        return self.screen


@pytest.fixture
def workers(run, tmp_path):
    """One that pauses often and briefly, and one that pauses seldom and for long."""
    return {name: run.target(shutil.copy(c_program("script.c"), tmp_path / name))
            for name in ("often", "seldom")}


def pids(workers):
    return ",".join(str(worker.pid) for worker in workers.values())


@pytest.fixture
def screen(run, workers):
    with Screen(run, "sh", "-c", 'LC_ALL=C "$@" && stty -a | grep -o .icanon', "sh",
                GCBPF, "top", "-i", 0.1, "-p", pids(workers), columns=100, rows=24) as screen:
        screen.shows("2 processes")
        workers["often"].say("repeat 99999 pause young 20 sleep 10000 done")
        workers["seldom"].say("repeat 999 begin pause full sleep 300000 end pause done")
        screen.shows(r"seldom.* \d+ ms.*█.*often.*█")
        yield screen


def test_sort_filter_open_and_quit(screen, workers):
    screen.shows(r"PID +COMMAND +RUNTIME +PAUSED +PAUSES/S +MAX +STALLED +GC-CPU +"
                 r"WAIT-P99 +HISTORY")
    screen.type("s")
    screen.shows("▾PAUSED.*seldom.*often")
    screen.type("s")
    screen.shows("▾PAUSES/S.*often.*seldom")
    screen.type("r")
    screen.shows("▴PAUSES/S.*seldom.*often")
    screen.type("Down", "Enter")
    screen.shows(rf"^often {workers['often'].pid} · .*p99.*Esc back")
    screen.type("Escape")
    screen.shows("COMMAND")
    screen.type("/", "SELq", "BSpace", "Enter")
    assert "often" not in screen.shows(r"^1 process .*filter: SEL .*seldom.*q quit")
    screen.type("/", "é", "Enter", "Enter")
    screen.shows("SELé.*no process matches")
    screen.type("Escape")
    screen.shows("^2 processes")
    screen.type("q")
    screen.shows(r"Tracing.*Totals.*seldom.*often.* icanon\nstatus 0")


def test_resize_and_narrow_terminals(screen):
    screen.tmux("resize-window", "-x", 44, "-y", 6)
    screen.shows(r"^2 processes[^\n]*\n +PID COMMAND +PAUSED +STALLED\n[^\n]*seldom[^\n]*% +-\n")
    screen.tmux("resize-window", "-x", 24, "-y", 4)
    screen.shows(r"\n +PID COMMAND +PAUSED\n +\d+ seldom +[\d.]+%\nq quit")
    screen.type("End")
    screen.shows(r"often +<?[\d.]+%\nq quit")
    screen.tmux("resize-window", "-x", 2, "-y", 1)
    screen.type("Enter", "End", "Enter")
    screen.tmux("resize-window", "-x", 140, "-y", 30)
    screen.shows(r"HEAP .*HISTORY.*seldom.*often.*\n{20}q quit")


def test_an_open_process_exits_and_ctrl_c_ends(screen, workers):
    screen.type("Enter")
    screen.shows("^seldom")
    workers["seldom"].kill()
    screen.shows("^seldom[^\n]*exited")
    screen.type("Enter")
    assert "seldom" not in screen.shows("^1 process ")
    screen.type("C-c")
    screen.shows("Totals.*seldom")


def test_without_a_terminal_it_prints_tables(run, workers):
    tracer = run.trace("top", "-p", pids(workers), "-i", "0.05", "--sort", "max")
    workers["seldom"].ask("begin pause full sleep 50000 end pause")
    wait_for(lambda: "After" in tracer.out, "a table")
    assert "\033" not in tracer.stop().out
    heading, first, second = tracer.out.split("Totals")[1].splitlines()[1:4]
    assert "▾MAX" in heading and "HEAP" in heading
    assert re.search(r"HEAP .*HISTORY", tracer.out)
    assert re.search(r"seldom .* (\d+) ms +\1 ms", first)
    assert second.split()[1:7] == ["often", "gcbpf", "0%", "0", "-", "-"]


def test_an_unknown_column(run):
    assert "choose share, rate" in run.gcbpf("top", "--sort", "size", "--", "true").finish(2).err
