"""Users' own hooks, on a collector that gcbpf has no table for."""
import re
from urllib.request import ProxyHandler, build_opener

import pytest

from conformance.harness import cycles
from support.build import c_program
from support.paths import PYTHON, ROOT
from support.processes import counts, spans

TOY = ROOT / "tests/fuzz/seeds/definition/toy.ini"
MILLISECOND = 1_000_000
# The program's own clock includes the traps, which are slow in a guest.
LONG_PAUSES = f"-DSPIN_NS={20 * MILLISECOND}L"


@pytest.fixture
def traced(run):
    """The totals after the program has run these lines."""
    def trace(options, *lines, flags=()):
        target = run.target(c_program("unknown.c", *flags))
        trace.tracer = run.trace("-p", target.pid, "--json", *options)
        trace.own_ns = [int(target.ask(line)) for line in lines]
        target.finish()
        assert target.returncode == 0
        return trace.tracer.finish().process
    return trace


@pytest.mark.parametrize("flags", [(), ("-O0",), ("-fcf-protection", "-no-pie")], ids=str)
@pytest.mark.timed
def test_a_function_with_its_tail_call(traced, flags):
    process = traced(["--hook", "toy_collect"], "collect 10", "sweep 5",
                     flags=(*flags, LONG_PAUSES))
    assert (process["runtime"], process["cycles"], process["unmatched"]) == ("custom", 10, 0)
    assert counts(process) == {"toy_collect": 10}
    assert process["pauses"]["min_ns"] >= 40 * MILLISECOND
    assert process["pauses"]["sum_ns"] == pytest.approx(traced.own_ns[0], rel=0.05)


def test_a_tail_call_within_a_shared_library(run, tmp_path):
    library = c_program("unknown.c", "-shared", "-fPIC", "-DLINKAGE=", name="libtoy.so")
    target = run.target(PYTHON, "-c", f"import ctypes; ctypes.CDLL('{library}').main()")
    tracer = run.trace("-p", target.pid, "--json", "--hook", "toy_collect")
    target.ask("collect 10")
    (custom,) = (item for item in tracer.stop().totals["processes"] if item["runtime"] == "custom")
    assert custom["pauses"]["count"] == 10 and custom["pauses"]["min_ns"] >= 2 * MILLISECOND


def test_a_tail_call_that_cannot_be_followed_is_said(traced):
    assert counts(traced(["--hook", "toy_flush"], "flush 3")) == {"toy_flush": 3}
    assert "toy_flush can end by jumping to another function" in traced.tracer.err


@pytest.mark.parametrize("begin, end, line", [
    ("toy:gc__start", "toy:gc__done", "probed 20"),
    ("toy_mark", "toy_sweep%return", "collect 20"),
    ("toy_probed", "toy:gc__done", "probed 20"),
])
@pytest.mark.timed
def test_a_begin_and_an_end(traced, begin, end, line):
    process = traced(["--begin", begin, "--end", end], line, flags=[LONG_PAUSES])
    assert counts(process) == {begin: 20}
    assert process["pauses"]["sum_ns"] == pytest.approx(traced.own_ns[0], rel=0.05)


def test_nested_calls_are_one_pause(traced):
    process = traced(["--hook", "toy_recurse", "--hook", "toy_collect", "--hook", "toy_mark"],
                     "recurse 5", "collect 3")
    assert (process["pauses"]["count"], process["cycles"], process["unmatched"]) == (8, 8, 0)
    assert counts(process)["toy_collect/toy_mark"] == 3


@pytest.mark.parametrize("condition, calls", [("== 3", 4), ("!= 0", 4), ("& 2", 4), ("< 3", 3)])
def test_a_nested_call_that_when_declines_ends_nothing(traced, tmp_path, condition, calls):
    """toy_recurse counts down from 3, and each call spins for a millisecond as it returns."""
    definition = tmp_path / "nested.ini"
    definition.write_text(f"[pause]\nfunction = toy_recurse\nwhen = s32 arg0 {condition}\n")
    process = traced(["--hooks", definition], "recurse 5")
    assert (process["pauses"]["count"], process["cycles"], process["unmatched"]) == (5, 5, 0)
    assert process["pauses"]["min_ns"] >= calls * MILLISECOND


def test_a_declined_call_ends_nothing_beside_other_sections(traced, tmp_path):
    (tmp_path / "nested.ini").write_text("".join(
        f"[pause {name}]\nfunction = toy_recurse\nwhen = s32 arg0 == {depth}\n"
        for name, depth in [("outer", 3), ("inner", 1)]))
    process = traced(["--hooks", tmp_path / "nested.ini"], "recurse 5")
    assert (counts(process), process["unmatched"]) == ({"outer": 5, "outer/inner": 5}, 0)
    assert spans(process)["outer"]["min_ns"] >= 4 * MILLISECOND
    assert spans(process)["outer/inner"]["min_ns"] >= 2 * MILLISECOND


def test_a_declined_call_does_not_end_an_abandoned_one(traced, tmp_path):
    (tmp_path / "fail.ini").write_text("[pause]\nfunction = toy_fail\nwhen = s32 arg0 == 1\n")
    process = traced(["--hooks", tmp_path / "fail.ini"], "fail 1", "succeed 4")
    assert (process["pauses"]["count"], process["unmatched"]) == (0, 1)


def test_the_phases_of_a_declined_call_are_not_unmatched(traced, tmp_path):
    (tmp_path / "full.ini").write_text("[pause full]\nfunction = toy_collect\n"
                                       "when = s32 arg1 == 1\n[phase mark]\nfunction = toy_mark\n")
    process = traced(["--hooks", tmp_path / "full.ini"], "collect 8")
    assert (counts(process), process["unmatched"]) == ({"full": 2, "full/mark": 2}, 0)


def test_a_count_is_read_only_as_its_own_span_ends(traced, tmp_path):
    (tmp_path / "counts.ini").write_text("".join(
        f"[pause {name}]\nfunction = toy_{function}\nwhen = s32 {when}\ncount = {name}, 1\n"
        for name, function, when in [("young", "collect", "arg1 == 0"),
                                     ("full", "collect", "arg1 == 1"),
                                     ("outer", "recurse", "arg0 == 3")]))
    process = traced(["--hooks", tmp_path / "counts.ini"], "collect 8", "recurse 5")
    assert process["counts"] == counts(process) == {"young": 6, "full": 2, "outer": 5}


def test_as_many_conditions_as_one_place_holds(traced, tmp_path):
    (tmp_path / "many.ini").write_text("".join(
        f"[stall {number}]\nfunction = toy_recurse\nwhen = s32 arg0 == {number}\n"
        for number in range(-7, 1)))
    process = traced(["--hooks", tmp_path / "many.ini"], "recurse 5")
    assert counts(process, "stall") == {"0": 5}


def test_a_call_that_longjmp_abandons_spoils_nothing(traced):
    process = traced(["--hook", "toy_fail"], "fail 2", "succeed 4")
    assert (counts(process), process["cycles"], process["unmatched"]) == ({"toy_fail": 4}, 4, 2)
    assert process["pauses"]["sum_ns"] <= traced.own_ns[1]


def test_explain(traced):
    process = traced(["--hook", "toy_collect", "--explain"], "collect 20")
    explained = sum(process["explain"][f"{state}_ns"]
                    for state in ("running", "waiting", "throttled", "blocked"))
    assert explained == pytest.approx(process["pauses"]["sum_ns"], rel=0.05)
    assert process["explain"]["running_ns"] > 0


def test_a_recording(run, tmp_path):
    target = run.target(c_program("unknown.c"))
    tracer = run.trace("record", "-p", target.pid, "--hooks", TOY, "-o", tmp_path / "toy.gcbpf")
    target.ask("collect 8")
    target.ask("probed 6")
    tracer.stop()
    assert_toy(run.gcbpf("report", "--json", tmp_path / "toy.gcbpf").finish().process)


def test_metrics_from_a_folder(run):
    target = run.target(c_program("unknown.c"))
    tracer = run.trace("serve", "-p", target.pid, "--listen", "127.0.0.1:0", "--hooks", TOY.parent)
    target.ask("collect 8")
    address = re.search(r"http://127\.0\.0\.1:\d+/metrics", tracer.err)[0]
    with build_opener(ProxyHandler({})).open(address) as answer:
        found = re.findall(r'^gcbpf_pause_seconds_count\{.*runtime="toy".*} (\d+)$',
                           answer.read().decode(), re.MULTILINE)
    assert sum(map(int, found)) == 8


def assert_toy(process):
    assert (process["runtime"], process["cycles"], process["unmatched"]) == ("toy", 8, 0)
    assert counts(process) == {"young": 6, "young/mark": 6, "young/sweep": 6,
                               "full": 2, "full/mark": 2, "full/sweep": 2}
    assert counts(process, "stall") == {"probed": 3}
    assert process["counts"] == {"freed": 56}
    assert spans(process)["full/sweep"]["min_ns"] >= MILLISECOND
    longest = process["longest"][0]
    assert (longest["heap_before"], longest["heap_after"]) == (4096, 1024)
    assert longest["cause"] in ("allocation", "explicit")


def test_a_definition_with_phases_and_operands(traced):
    assert_toy(traced(["--hooks", TOY], "collect 8", "probed 6"))


def test_a_definition_as_another_editor_saves_it(traced, tmp_path):
    lines = [f"  {key.upper()}{sign}{value}" if sign else key
             for key, sign, value in (line.partition("=") for line in TOY.read_text().split("\n"))]
    (tmp_path / "toy.ini").write_bytes(("\ufeff" + "\r\n\r\n".join(lines)).encode())
    assert_toy(traced(["--hooks", tmp_path / "toy.ini"], "collect 8", "probed 6"))


def test_a_folder_holds_definitions_that_need_not_apply(traced, tmp_path):
    folder = tmp_path / "hooks.d"
    folder.mkdir()
    (folder / "toy.ini").write_text(TOY.read_text())
    (folder / "other.ini").write_text("[pause]\nfunction = other_collect\n")
    (folder / "toy.ini~").write_text("not a definition")
    assert_toy(traced(["--hooks", folder], "collect 8", "probed 6"))
    assert "other" not in traced.tracer.err


def test_a_pause_within_another_definitions_keeps_its_cycle(run, tmp_path):
    (tmp_path / "inner.ini").write_text("[pause]\nfunction = toy_mark\n")
    target = run.target(c_program("unknown.c"))
    tracer = run.trace("-p", target.pid, "--json", "--hook", "toy_collect",
                       "--hooks", tmp_path / "inner.ini")
    target.ask("collect 8")
    assert {process["runtime"]: (process["pauses"]["count"], cycles(process))
            for process in tracer.stop().totals["processes"]} == {
        "custom": (8, {("toy_collect", None): 8}), "inner": (8, {("toy_mark", None): 8})}


def test_an_empty_folder_changes_nothing(run, tmp_path):
    (tmp_path / "empty").mkdir()
    listing = run.gcbpf("list", "--hooks", tmp_path / "empty", "--exe", PYTHON).finish()
    assert "CPython" in listing.out and not listing.err


def test_a_cycle_section_holds_the_pauses(traced, tmp_path):
    (tmp_path / "toy.ini").write_text(
        "[pause mark]\nfunction = toy_mark\n[concurrent sweep]\nfunction = toy_sweep\n"
        "[cycle]\nfunction = toy_collect\nname = arg0->0\ncause = \"test\"\n"
        "[other stop dump]\nbegin = toy:gc__start\nend = toy:gc__done\nkey = arg1\n")
    process = traced(["--hooks", tmp_path / "toy.ini"], "collect 4", "probed 2")
    assert (counts(process), counts(process, "concurrent")) == ({"mark": 4}, {"sweep": 4})
    assert (process["cycles"], process["other_stops"]["count"], process["unmatched"]) == (4, 2, 0)


@pytest.mark.parametrize("right, wrong, said", [
    ("toy_collect", "toy_colect", ":7: there is no function toy_colect; nearest: toy_collect"),
    ("= toy_mark", "= toy_mrak", ":17: there is no function toy_mrak; nearest: toy_mark"),
    ("toy:gc__done", "toy:gc_done", ":25: there is no probe toy:gc_done; nearest: toy:gc__done"),
    ("&heap", "&haep", ":13: there is no global haep; nearest: heap"),
])
def test_a_misspelt_name_gets_its_line_and_the_nearest(run, tmp_path, right, wrong, said):
    (tmp_path / "toy.ini").write_text(TOY.read_text().replace(right, wrong))
    target = run.target(c_program("unknown.c"))
    tracer = run.gcbpf("-p", target.pid, "--hooks", tmp_path / "toy.ini").finish(1)
    assert f"{tmp_path}/toy.ini{said}" in tracer.err


@pytest.mark.parametrize("right, wrong, said", [
    ("s32 arg1", "s32 arg8", ":8: toy_collect has no arg8 that gcbpf can read"),
    ("arg1 & 1", "arg2 & 1", ":27: toy:gc__start has no arg2 that gcbpf can read"),
])
def test_an_argument_that_cannot_be_read_is_said(traced, tmp_path, right, wrong, said):
    (tmp_path / "toy.ini").write_text(TOY.read_text().replace(right, wrong))
    assert traced(["--hooks", tmp_path / "toy.ini"], "collect 2")["pauses"]["count"] == 2
    assert said in traced.tracer.err and traced.tracer.err.count("can read") == 1


@pytest.mark.parametrize("options, said", [
    (["--hook", "a:b"], "is not a function"),
    (["--hook", ""], "is not a place"),
    (["--begin", "a"], "--begin a needs an --end"),
    (["--end", "a", "--hook", "b"], "--end a needs a --begin"),
    (["--begin", "a", "--end", "a"], "the begin and the end are both a"),
    (["--hooks", "/nonexistent.ini"], "/nonexistent.ini: cannot read it"),
    (["--hooks", "/dev/zero"], "at most 64 KB"),
    (["--hooks", TOY, "--hooks", TOY], "there is a runtime named toy already"),
    (["--hook", "a"] * 5000, "at most 64 spans"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_wrong_usage_gets_one_line(run, options, said):
    (line,) = run.gcbpf(*options, "--", "true").finish(2).err.splitlines()
    assert said in line


@pytest.mark.parametrize("options", [
    ("--begin", "python:gc__start", "--end", "python:gc__done"), ("--hook", "PyGC_Collect")],
    ids=["overlapping", "around"])
@pytest.mark.timed
def test_hooks_and_a_built_in_runtime_do_not_disturb_each_other(run, options):
    target = run.target(PYTHON, "-c", "import ctypes, gc; gc.set_threshold(0); print('ready')\n"
                        "while True: input(); ctypes.pythonapi.PyGC_Collect(); print()",
                        env={"PYTHONUNBUFFERED": "1"})
    tracer = run.trace("-p", target.pid, "--json", "--explain", *options)
    for _ in range(20):
        target.ask()
    processes = tracer.stop().totals["processes"]
    assert {process["runtime"] for process in processes} == {"cpython", "custom"}
    for process in processes:
        assert (process["pauses"]["count"], process["cycles"], process["unmatched"]) == (20, 20, 0)
        assert len(process["longest"]) == 5
    (first,) = (process for process in processes if "explain" in process)
    assert first["explain"]["running_ns"] + first["explain"]["waiting_ns"] == pytest.approx(
        first["pauses"]["sum_ns"], rel=0.02)


@pytest.mark.timed
def test_an_entry_and_a_return_that_share_a_probe(run):
    target = run.target(c_program("straight.c", "-O0"))
    tracer = run.trace("-p", target.pid, "--json", "--hook", "straight")
    target.finish()
    process = tracer.finish().process
    assert (counts(process), process["unmatched"]) == ({"straight": 5}, 0)
    assert process["pauses"]["min_ns"] < 20 * MILLISECOND


def test_a_tab_is_as_good_as_a_space(traced, tmp_path):
    (tmp_path / "toy.ini").write_text(TOY.read_text().replace(" ", "\t"))
    tabs = traced(["--hooks", tmp_path / "toy.ini"], "collect 4", "probed 4")
    spaces = traced(["--hooks", TOY], "collect 4", "probed 4")
    assert counts(tabs) == counts(spaces) != {}
    assert tabs["counts"] == spaces["counts"] != {}


def test_list_shows_the_steps_in_their_blocks(run, tmp_path):
    (tmp_path / "toy.ini").write_text("[stall]\nfunction = toy_mark\nwhen = u8 arg0->-8 != 3\n"
                                      "count = marked, s32 result")
    out = run.gcbpf("list", "-v", "--hooks", tmp_path / "toy.ini",
                    "--exe", c_program("unknown.c")).finish().out
    assert [line[16:] for line in out.splitlines() if line.startswith(" " * 16)] == [
        "when u8 %rdi->-8 != 3",
        '  begin stall "toy_mark", tag 1, nests',
        "if no stall began, ignore this call's end, tag 1",
        "when a stall with tag 1 would end",
        '  count "marked" by s32 %rax',
        "end stall, tag 1, optional"]
    assert "give -p" in run.gcbpf("list", "-v").finish(2).err
