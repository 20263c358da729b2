"""The page of --html in Chromium, and the trace of --trace in speedscope."""
import base64
import collections
import json
import random
import re

import pytest

from support import npm
from support.browser import Browser
from support.build import c_program, java_classes
from support.paths import JDK, ROOT
from support.processes import Processes, wait_for
from support.recordings import (block_of, events, gcbpf, header, made_up, only_process, report,
                                with_origins, write_messages)

SPEEDSCOPE = "speedscope@1.25.0"
CHARTS = ["pauses over time", "utilisation over time", "heap over time", "histogram",
          "histogram of time", "percentiles", "minimum mutator utilisation"]
MS, MB = 10**6, 2**20


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """A recording of each example collector."""
    folder = tmp_path_factory.mktemp("examples")
    with Processes(folder) as run:
        for name in ("marksweep", "concurrent"):
            run.gcbpf("record", "--explain", "-o", folder / name, "--",
                      c_program(ROOT / f"probes/examples/{name}.c"), "-n", 4_000_000).finish()
    return folder


@pytest.fixture(scope="module")
def jvm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jvm")
    with Processes(folder) as run:
        run.gcbpf("record", "-o", folder / "jvm", "--", JDK / "bin/java", "-XX:+UseSerialGC",
                  "-Xms96m", "-Xmx96m", "-Xmn64m", "-cp", java_classes("Hoard.java"), "Hoard",
                  200).finish()
    return folder / "jvm"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Ten seconds of two workers, a process that stalls and was killed, and an idle one."""
    folder = tmp_path_factory.mktemp("fleet")

    def pauses(length_ms, late_ms=0):
        return [((500 + late_ms + 1000 * i) * MS, length_ms * MS) for i in range(9)]
    blocks = [block_of(pauses(200), 10**10, pid=1, heaps=[(488 * MB, 253 * MB)] * 9),
              block_of(pauses(20, 400), 10**10, pid=2, heaps=[(90 * MB, 40 * MB)] * 9),
              block_of(pauses(300, 600), 10**10, "Allocation Stall", pid=3),
              block_of([], 10**10, pid=4)]
    blocks[2].paths[0].type, blocks[2].tracks[0].kind = 2, 0  # a stall is a plain span
    for column in ("safepoint_ns", "heap_before", "heap_after"):
        blocks[2].events.ClearField(column)
    blocks[2].tallies[0].was_oom_killed = True
    blocks[0].tallies[0].vitals.heap_limit = 512 * MB
    for i in range(9):  # what survived whole collections: 10 MB more each second
        blocks[0].tallies[0].live.extend([3, (9300 - 1000 * i) * MS, (173 + 10 * i) * MB])
    for block, service in zip(blocks, ["shop.jar", "shop.jar", "index.jar", "cron.py"]):
        block.processes[0].service = service
    return [write_messages(folder / f"{i}.rec", [header(), block])
            for i, block in enumerate(blocks)]


@pytest.fixture
def show(browser, tmp_path):
    def open_page(*recordings, **options):
        page = tmp_path / "page.html"
        gcbpf("report", "--html", "-o", page, *recordings)
        browser.open(page.as_uri(), **options)
        assert browser.requests == [page.as_uri()]
        return page
    yield open_page
    assert not browser.problems
    assert not browser.evaluate("/NaN|undefined|Infinity/.test(document.body.innerText + "
                                "document.querySelector('main').innerHTML)")


def charts(browser):
    return browser.evaluate("[...document.querySelectorAll('.chart > svg')].map(c => c.ariaLabel)")


def hover(browser, chart, across, down=0.5):
    selector = f"[data-chart='{chart}']"
    browser.evaluate(f"document.querySelector({selector!r}).scrollIntoView()")
    box = browser.box(selector)
    place = box["x"] + across * box["width"], box["y"] + down * box["height"]
    browser.mouse("Moved", *place)
    return place


def point_at(browser, chart, ms, down=0.5):
    """Hovers over a moment of the fleet's ten seconds, and returns the place."""
    width = browser.box(f"[data-chart='{chart}']")["width"]
    return hover(browser, chart, (58 + (width - 72) * ms / 10_000) / width, down)


def rows(browser, selector):
    return browser.evaluate(f"[...document.querySelectorAll('{selector} tbody tr')]"
                            ".map(row => [...row.cells].map(cell => cell.innerText))")


def tiles(browser):
    return dict(browser.evaluate("[...document.querySelectorAll('.tile')]"
                                 ".map(tile => [0, 1].map(i => tile.children[i].innerText))"))


def test_the_page_has_every_section_and_hovers(browser, show, examples):
    show(examples / "marksweep")
    process = only_process(examples / "marksweep")
    assert charts(browser) == CHARTS
    assert f" in {process['pauses']['count']:,} pauses" in browser.text(".tile")
    assert "roots" in browser.text("#phases") and "pair" in browser.text("#types")
    assert " running" in browser.text("#longest .pause")
    for chart, word in zip(CHARTS, ["mark-sweep", "%", "→", "pause", "pause time", "s\n",
                                    "worst"]):
        hover(browser, chart, 0.6)
        assert word in browser.text("#tip")


def test_a_jvm_leads_with_the_cost_that_the_text_gives(browser, show, jvm):
    show(jvm)
    text, shown = " ".join(gcbpf("report", "-v", jvm).stdout.split()), tiles(browser)
    assert browser.evaluate("document.querySelector('main > *').id") == "cost"
    assert browser.text("h1") == f"Hoard {only_process(jvm)['pid']}"
    (wait,) = [what for what in shown if "waits" in what]
    for what in ("paused", "GC CPU", wait, "live heap", "RSS"):
        assert f"{what} {shown[what]}" in text
    assert f"of {shown['heap limit']} (-Xmx)" in text
    for phrase in re.findall(r"\S+ of the process's .*|growing .*|steady .*", browser.text("main")):
        assert phrase in text
    assert browser.box(".chart .live")["y"] > browser.box(".chart .limit")["y"] > 0
    for length, name, cause, before, after in re.findall(
            r"(.+)\n+(\w+) (\(.*\)) .* (\S+ .?B) → (\S+ .?B)", browser.text("#longest")) or [()]:
        assert f"{length} {name} {cause} {before} -> {after}" in text


def test_choosing_a_longest_pause_shows_its_own_phases(browser, show, jvm):
    show(jvm)
    longest = only_process(jvm)["longest"]
    place = next(i for i, pause in enumerate(longest) if pause["name"] == "full")
    start, length = longest[place]["start_unix_ns"], longest[place]["duration_ns"]
    phases = collections.Counter()
    for event in events(jvm):
        if len(event.get("path", [])) > 1 and start <= event["start_unix_ns"] < start + length:
            phases[tuple(event["path"])] += event["duration_ns"]
    expected = [[path[-1], browser.evaluate(f"duration({ns})")]
                for path, ns in phases.most_common(8) if ns >= length // 100]

    browser.evaluate(f"document.querySelectorAll('#longest button')[{place}].focus()")
    browser.press("Enter")
    assert "full (System.gc())" in browser.text("#chosen h2")
    assert browser.evaluate("bytes({heap_before}) + ' → ' + bytes({heap_after})".format(
        **longest[place])) in browser.text("#chosen")
    assert expected and sorted(expected) == sorted(
        [name, time] for name, _, time, _ in rows(browser, "#chosen") if name != "the rest")
    hover(browser, "utilisation over time", 0.52)
    assert browser.text("#tip").startswith("0.0%")


def test_types_and_chunks_are_those_of_the_text(browser, show, examples):
    show(examples / "marksweep")
    text = gcbpf("report", "-v", examples / "marksweep").stdout
    lines = [line.split() for line in text.splitlines()]
    for table in ("#types", "#chunks"):
        shown = [" ".join(cells).split() for cells in rows(browser, table)]
        first = lines.index(shown[0])
        assert lines[first:first + len(shown) + 1] == [*shown, []]


def test_several_processes_lead_with_their_table(browser, show, fleet):
    show(*fleet)
    assert browser.text(".warning") == "index.jar 3 was killed for memory by the kernel."
    assert tiles(browser)["stalled"] == "2.7 s"
    assert [cells[:4] for cells in rows(browser, "#processes")] == [
        ["index.jar 3worstkilled for memory", "0%", "2.7 s", "–"],
        ["shop.jar 1", "18%", "–", "189 ms"], ["shop.jar 2", "1.8%", "–", "8.9 ms"],
        ["cron.py 4", "0%", "–", "–"]]
    assert rows(browser, "#services")[1][:2] == ["shop.jar 2 processes, worst shop.jar 1", "9.9%"]
    assert browser.box("#processes")["y"] < browser.box("#time")["y"]
    browser.evaluate("[...document.querySelectorAll('#processes button')].pop().click()")
    assert browser.text("#quiet").startswith("cron.py 4 did not collect in the 10 s")


def test_hovering_names_what_is_under_the_pointer(browser, show, fleet):
    show(*fleet)
    for chart, ms, down, first, last in [
            ("pauses over time", 3520, 0.8, "200 ms young", "shop.jar 1"),
            ("pauses over time", 3910, 0.85, "20 ms young", "shop.jar 2"),
            ("pauses over time", 4300, 0.5, "300 ms stall: Allocation Stall", "index.jar 3"),
            ("utilisation over time", 3520, 0.8, "0.0%", "shop.jar 1"),
            ("utilisation over time", 3910, 0.8, "0.0%", "shop.jar 2"),
            ("utilisation over time", 3600, 0.07, "100.0%", "shop.jar 2"),
            ("heap over time", 3910, 0.45, "488 MB → 253 MB", "shop.jar 1"),
            ("heap over time", 3550, 0.78, "90 MB → 40 MB", "shop.jar 2")]:
        point_at(browser, chart, ms, down)
        lines = browser.text("#tip").splitlines()
        assert (lines[0], lines[-1]) == (first, last), (chart, ms)
    assert "limit 512 MB" in browser.text("#time")


def test_the_live_heap_is_drawn_with_its_trend_and_its_limit(browser, show, fleet):
    show(fleet[0])
    trend = re.search(r"growing 10 MB/s over .*", browser.text("#memory"))[0]
    assert (f"live heap {tiles(browser)['live heap']} of 512 MB, {trend}"
            in gcbpf("report", fleet[0]).stdout)
    limit, live, line = [browser.box(f".chart .{name}") for name in ("limit", "live", "trend")]
    assert (live["bottom"] - limit["y"]) / live["height"] == pytest.approx((512 - 173) / 80, 0.02)
    assert line["height"] / line["width"] == pytest.approx(live["height"] / live["width"], 0.02)


def test_a_crowded_heap_shows_only_pairs_that_happened(browser, show, tmp_path):
    generator = random.Random(5)
    heaps = [(size * MB, (size - 100) * MB) for size in generator.choices(range(200, 900), k=9000)]
    show(made_up(tmp_path / "crowded.rec", [MS] * len(heaps), heaps=heaps))
    for step in range(1, 10):
        hover(browser, "heap over time", step / 10, generator.random())
        before, after = map(int, re.findall(r"(\d+) MB", browser.text("#tip")))
        assert before - after == 100


def test_a_bar_is_as_wide_as_it_lasted_and_the_url_keeps_the_choice(browser, show, fleet):
    def now():
        return browser.evaluate("[document.getElementById('process').selectedOptions[0].text, "
                                "document.querySelector('h1').innerText.toLowerCase(), "
                                "document.getElementById('chosen').innerText.split('\\n')[0]]")

    def back():
        browser.evaluate("new Promise(done => { onpopstate = () => done(); history.back(); })")
    show(*fleet)
    browser.evaluate("document.querySelectorAll('#processes button')[1].click()")
    browser.click(*point_at(browser, "pauses over time", 3600))
    assert now() == ["shop.jar 1", "shop.jar 1", "200 ms young"]
    assert browser.box(".span")["width"] == pytest.approx(
        (browser.box(".chart")["width"] - 72) / 3, abs=1)
    url = browser.evaluate("location.href")
    assert url.endswith(f"#process=2&from={3300 * MS}&to={3900 * MS}&pause={3500 * MS}")
    back()
    assert now() == ["shop.jar 1", "shop.jar 1", ""]
    back()
    assert now() == ["all 4 processes", "all 4 processes", ""]

    browser.open(url)
    assert now() == ["shop.jar 1", "shop.jar 1", "200 ms young"]
    browser.load("about:blank")
    browser.go_back()
    assert now() == ["shop.jar 1", "shop.jar 1", "200 ms young"]
    browser.open(url.partition("#")[0] + "#process=99&from=9&to=x&pause=<b>")
    assert now() == ["all 4 processes", "all 4 processes", ""]


def test_the_charts_work_by_keyboard(browser, show, fleet):
    show(fleet[0])
    browser.press("Tab", "Tab", "ArrowRight", "ArrowRight")
    assert re.match(r"200 ms young\n\d+:\d+:01.500", browser.text("#tip"))
    browser.press("Enter")
    assert "488 MB → 253 MB" in browser.text("#chosen")
    browser.press("-")
    assert f"from={1000 * MS - 100 * MS}&to={2100 * MS}" in browser.evaluate("location.hash")
    browser.press("Escape")
    assert browser.evaluate("location.hash") == "#process=0"
    for _ in CHARTS[1:3]:
        browser.press("Tab", "End")
    assert browser.text("#tip").startswith("488 MB → 253 MB")


def test_nothing_is_cut_off_on_a_phone_or_on_paper(browser, show, jvm, fleet):
    overflowing = """[...document.querySelectorAll('td, th, .tile, .chart > svg')].filter(node =>
        node.scrollWidth > node.clientWidth + 1 || node.getBoundingClientRect().right > innerWidth)
        .map(node => node.textContent)"""
    show(jvm, *fleet, width=390, scheme="dark")
    assert browser.evaluate(overflowing) == []
    browser.evaluate("""matchMedia('print').addListener(({matches}) => matches && (window.printed =
        [getComputedStyle(document.body).color, document.querySelector('.chart > svg').clientWidth,
         document.querySelector('.chart').clientWidth]))""")
    assert browser.pdf().startswith(b"%PDF")
    ink, drawn, room = browser.evaluate("printed")
    assert ink == "rgb(26, 31, 41)" and drawn == room > 390


def test_light_dark_and_narrow(browser, show, examples):
    def background():
        return browser.evaluate("getComputedStyle(document.body).backgroundColor")
    show(examples / "marksweep")
    light = background()
    show(examples / "marksweep", scheme="dark", width=360)
    assert background() != light
    assert browser.evaluate("document.documentElement.scrollWidth") == 360
    browser.evaluate("document.getElementById('theme').click()")
    assert background() == light


def test_several_processes_each_have_a_view(browser, show, examples):
    show(examples / "marksweep", examples / "concurrent")
    assert browser.text("h1") == "All 2 processes" and charts(browser) == CHARTS
    browser.evaluate("[...document.querySelectorAll('#processes button')]"
                     ".find(link => link.innerText.startsWith('concurrent')).click()")
    assert browser.text("h1").startswith("concurrent")
    assert "Concurrent work" in browser.text("#phases")


def test_millions_of_pauses_make_a_small_page_that_keeps_its_outliers(browser, show, tmp_path):
    generator = random.Random(3)
    usual = block_of([(i * 10**5, int(generator.lognormvariate(9, 0.4))) for i in range(10**5)],
                     10**10)
    blocks = [type(usual).FromString(usual.SerializeToString()) for _ in range(20)]
    for i, block in enumerate(blocks):
        block.sequence, block.is_last, block.tallies[0].exited = i, i == 19, False
        block.events.end_ns[0] += i * 10**10
        block.interval_start_ns += i * 10**10
    outliers = {i: (200 + i) * 10**6 for i in (5, 6, 15)}
    for i, length in outliers.items():
        blocks[i].events.duration_ns[500] = length
    page = show(write_messages(tmp_path / "many.rec", [header(), *blocks]))
    dots = browser.evaluate("data.views[0].dots")
    assert page.stat().st_size < 300_000 and sum(dot[2] for dot in dots) == 2_000_000
    assert [dot[1:3] for dot in dots if dot[1] > 10**8] == [[ns, 1] for ns in outliers.values()]

    start = hover(browser, "pauses over time", 0.27, 0.05)
    assert browser.text("#tip").startswith("205 ms")
    browser.mouse("Pressed", *start)
    browser.mouse("Released", *hover(browser, "pauses over time", 0.35, 0.05))
    hover(browser, "pauses over time", 0.8, 0.05)
    assert browser.text("#tip").startswith("206 ms") and browser.text(".unzoom") == "Show all"


def boxes(browser, graph):
    """The share of the graph's width that each call has."""
    return dict(browser.evaluate(
        f"[...document.querySelectorAll('#{graph} .flame button')].map(box => [box.textContent, "
        "Math.round(100 * box.offsetWidth / box.closest('.flame').offsetWidth)])"))


def choose_box(browser, graph, name):
    box = browser.evaluate(
        f"(box => (box.scrollIntoView(), box.getBoundingClientRect().toJSON()))([...document"
        f".querySelectorAll('#{graph} button')].find(box => box.textContent === {name!r}))")
    browser.click(box["x"] + 5, box["y"] + 5)


def test_flame_graphs_are_to_scale_and_keep_names_as_text(browser, show, tmp_path):
    server, name = [f"lib.filter{i}" for i in range(6)], "</script><img src=x onerror=alert(1)>"
    show(with_origins(
        tmp_path / "a.rec",
        {"kind": "automatic", "count": 75, "sum": 1, "stack": ["lib.copy", "list", *server]},
        {"kind": "automatic", "count": 25, "sum": 900 * MS, "stack": [name, *server]},
        {"kind": "explicit", "count": 3, "sum": 600 * MS, "stack": ["report"], "is_cut": True},
        {"kind": "late", "sum": 40 * MS, "stack": ["upload"]},
        {"kind": "allocation", "bytes": 9 * MB, "stack": ["list"], "class": name}), width=400)
    trunk = {"all": 100, "… 5 library calls": 100, "lib.filter0": 100}
    assert boxes(browser, "automatic") == {**trunk, "list": 75, "lib.copy": 75, name: 25}
    assert rows(browser, "#automatic")[0][1] == "75% of 100 samples"
    assert list(boxes(browser, "explicit")) == ["all", "(outer calls cut)", "report"]
    assert f"new {name}" in boxes(browser, "allocation") and "40 ms" in browser.text("#late")
    assert browser.evaluate("document.images.length") == 0
    assert browser.evaluate("document.documentElement.scrollWidth") <= 400
    choose_box(browser, "automatic", name)
    assert boxes(browser, "automatic") == {**trunk, name: 100}
    assert browser.text("#automatic .flame-detail") == (
        f"{name} · app.src:7 · 25 collections, 25% · 25 samples")
    choose_box(browser, "automatic", "… 5 library calls")
    assert list(boxes(browser, "automatic")) == ["all", *reversed(server), name]
    browser.evaluate("document.querySelector('#automatic .flame button').focus()")
    browser.press("Enter")
    assert boxes(browser, "automatic")["list"] == 75


def test_names_are_never_markup(browser, show, tmp_path):
    name = "</script><img src=x onerror=alert(1)><!--"
    show(made_up(tmp_path / "odd.rec", [10**6] * 3, name=name, host=name))
    hover(browser, "pauses over time", 0.5)
    for place in ("#phases", "#longest", "#subtitle", "#tip"):
        assert name in browser.text(place)
    assert browser.evaluate("document.images.length") == 0


@pytest.mark.parametrize("lengths", [[], [0], [5 * 10**7]])
def test_next_to_nothing_still_makes_a_page(browser, show, tmp_path, lengths):
    show(made_up(tmp_path / "few.rec", lengths))
    assert (" in 1 pause" if lengths else "app 100 did not collect") in browser.text("main > *")


def test_the_page_says_that_a_file_is_incomplete(browser, show, tmp_path):
    show(write_messages(tmp_path / "cut.rec", [header()]))
    assert "cut.rec is incomplete" in browser.text(".warning")


def test_the_page_says_that_a_pause_did_not_end(browser, show, run):
    target = run.target(c_program("script.c"))
    recorder = run.trace("record", "-p", target.pid, "-o", run.folder / "hung.rec")
    target.ask("pause young 10 begin gc full sleep 1200000")
    recorder.stop()
    show(run.folder / "hung.rec")
    assert re.fullmatch(r"These figures lack a pause of [\d.]+ s, which did not end\.",
                        browser.text(".warning"))


def speedscope_page():
    return npm.installed(SPEEDSCOPE) / "speedscope/dist/release/index.html"


def import_into_speedscope(browser, trace, folder):
    """The number of times that each stack opens in each profile, from speedscope's own export."""
    loader = folder / "trace.js"
    loader.write_text(f"speedscope.loadFileFromBase64('trace.json', "
                      f"'{base64.b64encode(trace.encode()).decode()}')")
    browser.open(f"{speedscope_page().as_uri()}#localProfilePath={loader}")
    wait_for(lambda: browser.evaluate("document.title.includes('trace.json')"), "the import")
    exported = json.loads(browser.evaluate("""new Promise(resolve => {
        URL.createObjectURL = blob => (resolve(blob.text()), '#');
        window.dispatchEvent(new KeyboardEvent('keydown', {key: 's', ctrlKey: true}));
    })"""))
    assert not [problem for problem in browser.problems if "event" in str(problem.get("args"))]
    names = [frame["name"].partition(" {")[0] for frame in exported["shared"]["frames"]]
    stacks = collections.defaultdict(collections.Counter)
    for profile in exported["profiles"]:
        stack = []
        for event in profile["events"]:
            if event["type"] == "C":
                stack.pop()
            else:
                stack.append(names[event["frame"]])
                stacks[profile["name"]][tuple(stack)] += 1
    return stacks


def test_speedscope_finds_the_same_trees(browser, examples, tmp_path):
    recordings = examples / "marksweep", examples / "concurrent"
    trace = gcbpf("report", "--trace", *recordings).stdout
    stacks = import_into_speedscope(browser, trace, tmp_path)
    found = collections.Counter()
    for track, tree in stacks.items():
        kind = ("concurrent" if " concurrent (tid" in track else "stall" if " stalls" in track else
                "off CPU" if "off CPU" in track else "cycle" if "GC cycles" in track else "pause")
        found.update({(kind, *stack): count for stack, count in tree.items()})
    merged = report(*recordings)["merged"]
    assert {key: count for key, count in found.items() if key[0] not in ("off CPU", "cycle")} == {
        (span["type"], *span["path"]): span["count"] for span in merged["spans"]}
    assert sum(count for key, count in found.items() if key[0] == "cycle") == merged["cycles"]


def test_the_trace_has_counters_values_switches_and_lanes(run, tmp_path):
    trace = json.loads(gcbpf("report", "--trace", ROOT / "tests/recordings/version1.rec").stdout)
    found = {(event["ph"], event.get("cat"), event["name"]) for event in trace["traceEvents"]}
    assert found > {("C", None, "heap"), ("C", None, "freed"), ("C", None, "int"),
                    ("C", None, "memory used"), ("i", "mark", "mark"), ("i", "value", "string"),
                    ("i", "memory", "NewChunk"), ("X", "off_cpu", "syscall")}

    run.gcbpf("record", "-o", tmp_path / "keyed", "--", c_program("script.c"),
              *"begin_for concurrent 1 a begin_for concurrent 2 b".split(),
              *"end_for concurrent 1 end_for concurrent 2".split()).finish()
    keyed = json.loads(gcbpf("report", "--trace", tmp_path / "keyed").stdout)["traceEvents"]
    assert len({event["tid"] for event in keyed if event["ph"] == "X"}) == 2


def test_the_page_has_the_findings(browser, show, fleet):
    show(*fleet)
    findings = report(*fleet)["merged"]["findings"]
    assert "shop.jar: The live heap grew by 10 MB/s" in str(findings)
    for finding in findings:
        assert finding["summary"] in browser.text("#findings")
        assert finding["advice"].replace("`", "") in browser.text("#findings")
