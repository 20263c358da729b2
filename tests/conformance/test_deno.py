"""Deno against --trace-gc."""
import pytest

from conformance.harness import Account
from conformance.runtime_node import DENO_VERSIONS, PAUSE, check_kinds, deno

WORKLOAD = """
const kept = new Array(200000).fill(null);
for (let i = 0; i < 6e6; i++) {
  kept[i % kept.length] = {i, text: 'x' + i};
  if (i % 2e6 === 0)
    gc();
}
"""


@pytest.mark.wide
@pytest.mark.parametrize("version", DENO_VERSIONS)
def test_collections_agree_with_the_log(run, version):
    (run.folder / "churn.js").write_text(WORKLOAD)
    tracer = run.gcbpf("--json", "--", "sh", "-c", 'exec "$@" >gc.log', "sh",
                       *deno(version, "--trace-gc", "--expose-gc"), "churn.js", cwd=run.folder)
    process = tracer.finish().process
    pauses = list(PAUSE.finditer((run.folder / "gc.log").read_text()))
    assert process["runtime"] == "deno"
    assert process["pauses"]["count"] == len(pauses)
    assert process["pauses"]["sum_ns"] >= sum(float(pause["ms"]) - 0.1 for pause in pauses) * 1e6
    # The V8 of this build has no names of scopes, by which the phases are found.
    check_kinds(process, Account(len(pauses), 0, pauses), *[()] * (version == "2.9.6-official"))
    # Deno's makers' builds can ask for one more as they start.
    asked = sum(pause["cause"].strip() == "testing" for pause in pauses)
    assert sum(each["count"] for each in process["triggers"] if each["explicit"]) == asked >= 3


@pytest.mark.wide
def test_typescript_has_no_line_since_v8_sees_other_lines(run):
    (script := run.folder / "typed.ts").write_text(
        "interface Gone {\n  a: number;\n}\nfunction tidy(): void { gc(); }\ntidy();\n")
    process = run.gcbpf("--json", "--", *deno("2.8", "--expose-gc"), script).finish().process
    (trigger,) = (trigger for trigger in process["triggers"] if trigger["explicit"])
    assert [(call["function"], call.get("line")) for call in trigger["stack"]
            if call.get("file") == script.as_uri()] == [("tidy", None), ("(anonymous)", None)]
