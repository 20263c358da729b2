import os

import pytest

from support.processes import Processes

# Tests whose ids start so mostly wait or count. They run side by side, but for those marked
# `timed`. Every other test is taken to compare times, and runs with nothing beside it.
SIDE_BY_SIDE = """
    conformance/test_hotspot_stacks
    conformance/test_node_stacks
    conformance/test_go_stacks e2e/test_native_stacks
    conformance/test_samplers conformance/test_table
    conformance/test_script_stacks
    e2e/test_churn e2e/test_cli e2e/test_clones e2e/test_counters e2e/test_damage e2e/test_figures
    e2e/test_gate.py e2e/test_header e2e/test_hooks e2e/test_neighbours e2e/test_output
    e2e/test_page e2e/test_record e2e/test_report e2e/test_rewrites e2e/test_span_cpu
    e2e/test_open_pause
    e2e/test_headless e2e/test_journal e2e/test_live_heap e2e/test_screen e2e/test_stack_outputs
    e2e/test_spans.py::test_a_pause_past_32_bits e2e/test_untraceable e2e/test_vitals
    findings/
    fleet/test_names
    fleet/test_otlp
    fleet/test_clients fleet/test_serve fleet/test_top hardening/test_kill packaging/ unit/
""".split()
# Tests whose ids have one of these share a build folder, so `make test-wide` keeps them in turn.
BUILDS = "arm64", "fuzz/", "packaging/"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if not item.nodeid.removeprefix("tests/").startswith(tuple(SIDE_BY_SIDE)):
            item.add_marker(pytest.mark.timed)
        for build in (build for build in BUILDS if build in item.nodeid):
            item.add_marker(pytest.mark.xdist_group(build.rstrip("/")))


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
