"""Deno against --trace-gc. From 2.5 conda-forge's builds have no symbols."""
import pytest

from conformance.harness import Account
from conformance.runtime_node import PAUSE, check_kinds
from support.conda import environment
from support.processes import wait_for

WORKLOAD = """
const kept = new Array(200000).fill(null);
const line = new Uint8Array(64);
gc();
Deno.writeTextFileSync('ready', '');
Deno.stdin.readSync(line);
for (let i = 0; i < 6e6; i++) {
  kept[i % kept.length] = {i, text: 'x' + i};
  if (i % 2e6 === 0)
    gc();
}
Deno.writeTextFileSync('done', '');
Deno.stdin.readSync(line);
"""


@pytest.mark.wide
@pytest.mark.parametrize("version", ["2.1", "2.3", "2.5", "2.8"])
def test_collections_agree_with_the_log(run, version):
    (run.folder / "churn.js").write_text(WORKLOAD)
    deno = environment(f"deno{version}", f"deno={version}") / "bin/deno"
    target = run.target("sh", "-c", 'DENO_NO_UPDATE_CHECK=1 DENO_DIR=cache exec "$@" >gc.log', "sh",
                        deno, "run", "--allow-write", "--v8-flags=--trace-gc,--expose-gc",
                        "churn.js", ready=None, cwd=run.folder)
    wait_for((run.folder / "ready").exists, "Deno to start")
    tracer = run.trace("-p", target.pid, "--json")
    target.say()
    wait_for((run.folder / "done").exists, "its work")
    process = tracer.stop().process
    target.finish()
    pauses = list(PAUSE.finditer((run.folder / "gc.log").read_text().split(" testing", 1)[1]))
    assert process["runtime"] == "deno"
    assert process["pauses"]["count"] == len(pauses)
    assert process["pauses"]["sum_ns"] >= sum(float(pause["ms"]) - 0.1 for pause in pauses) * 1e6
    check_kinds(process, Account(len(pauses), 0, pauses))
    assert sum(trigger["count"] for trigger in process["triggers"] if trigger["explicit"]) == 3
