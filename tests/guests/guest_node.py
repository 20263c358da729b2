"""Node.js against --trace-gc, for everything but the lengths of its pauses."""
import dataclasses

from conformance.harness import measure
from conformance.runtime_node import build, command


def test_counts_names_heap_and_settings(run):
    limited = dataclasses.replace(
        build("node-system", None), rounds=8,
        command=command(None, options=["--max-old-space-size=300", "--max-semi-space-size=8"]))
    process, account = measure(run, limited)
    assert process["pauses"]["count"] == account.pauses > 0
    limited.check(process, account)
    assert process["settings"] == {"--max-old-space-size": 300 << 20,
                                   "--max-semi-space-size": 8 << 20}
