"""Deno against --trace-gc. From 2.5 conda-forge's builds have no symbols."""
import os

import pytest

from conformance.harness import Account
from conformance.runtime_node import PAUSE, check_kinds
from support.conda import environment

WORKLOAD = """
const kept = new Array(200000).fill(null);
for (let i = 0; i < 6e6; i++) {
  kept[i % kept.length] = {i, text: 'x' + i};
  if (i % 2e6 === 0)
    gc();
}
"""


@pytest.mark.wide
@pytest.mark.parametrize("version", ["2.1", "2.2", "2.3", "2.5", "2.8"])
def test_collections_agree_with_the_log(run, version):
    (run.folder / "churn.js").write_text(WORKLOAD)
    deno = environment(f"deno{version}", f"deno={version}") / "bin/deno"
    tracer = run.gcbpf("--json", "--", "sh", "-c", 'exec "$@" >gc.log', "sh", deno, "run",
                       "--v8-flags=--trace-gc,--expose-gc", "churn.js", cwd=run.folder,
                       env={**os.environ, "DENO_NO_UPDATE_CHECK": "1", "DENO_DIR": "cache"})
    process = tracer.finish().process
    pauses = list(PAUSE.finditer((run.folder / "gc.log").read_text()))
    assert process["runtime"] == "deno"
    assert process["pauses"]["count"] == len(pauses)
    assert process["pauses"]["sum_ns"] >= sum(float(pause["ms"]) - 0.1 for pause in pauses) * 1e6
    check_kinds(process, Account(len(pauses), 0, pauses))
    assert sum(trigger["count"] for trigger in process["triggers"] if trigger["explicit"]) == 3
