import os

import pytest

from support.processes import Processes


def pytest_sessionstart(session):
    if os.geteuid() != 0:
        pytest.exit("These tests load BPF programs. Run them with sudo.", returncode=1)
    # The tests choose for themselves when gcbpf is to believe that sudo ran it.
    for name in ("SUDO_UID", "SUDO_GID"):
        os.environ.pop(name, None)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nCI allows no skipped test.")
        session.exitstatus = 1


@pytest.fixture
def run(tmp_path):
    """Starts targets and tracers, and ends those that a test leaves running."""
    with Processes(tmp_path) as processes:
        yield processes
