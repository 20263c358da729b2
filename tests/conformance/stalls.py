from conformance.harness import assert_agrees, total
from support.processes import spans


def assert_stalls_agree(process, account):
    """For a workload that answers with "stalls" and "stall_ns"."""
    assert_agrees(total(spans(process, "stall").values()), account.details["stalls"],
                  account.details["stall_ns"])
