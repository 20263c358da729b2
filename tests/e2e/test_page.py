"""The page of --html in Chromium, and the trace of --trace in speedscope."""
import base64
import collections
import json
import random
import shutil
import subprocess

import pytest

from support.browser import Browser
from support.build import c_program
from support.paths import CACHE, ROOT
from support.processes import Processes, wait_for
from support.recordings import (block_of, gcbpf, header, made_up, only_process, report,
                                write_messages)

SPEEDSCOPE = "speedscope@1.25.0"
CHARTS = ["pauses over time", "utilisation over time", "heap over time", "histogram", "percentiles",
          "minimum mutator utilisation"]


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


def test_the_page_has_every_section_and_hovers(browser, show, examples):
    show(examples / "marksweep")
    process = only_process(examples / "marksweep")
    assert charts(browser) == CHARTS
    assert browser.text(".tile b") == f"{process['pauses']['count']:,}"
    assert "roots" in browser.text("#phases") and "pair" in browser.text("#types")
    assert " running" in browser.text("#longest .pause")
    for chart, word in zip(CHARTS, ["mark-sweep", "%", "→", "pause", "s\n", "worst"]):
        hover(browser, chart, 0.6)
        assert word in browser.text("#tip")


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
    dots = browser.evaluate("groupsOf(4, data.views[0].dots)")
    assert page.stat().st_size < 300_000 and sum(dot[2] for dot in dots) == 2_000_000
    assert [dot[1:3] for dot in dots if dot[1] > 10**8] == [[ns, 1] for ns in outliers.values()]

    start = hover(browser, "pauses over time", 0.27, 0.05)
    assert browser.text("#tip").startswith("205 ms")
    browser.mouse("Pressed", *start)
    browser.mouse("Released", *hover(browser, "pauses over time", 0.35, 0.05))
    hover(browser, "pauses over time", 0.8, 0.05)
    assert browser.text("#tip").startswith("206 ms") and browser.text(".unzoom") == "Show all"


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
    assert browser.text(".tile b") == str(len(lengths))


def test_the_page_says_that_a_file_is_incomplete(browser, show, tmp_path):
    show(write_messages(tmp_path / "cut.rec", [header()]))
    assert "cut.rec is incomplete" in browser.text(".warning")


def speedscope_page():
    folder = CACHE / SPEEDSCOPE
    page = folder / "node_modules/speedscope/dist/release/index.html"
    if not page.exists():
        if not shutil.which("npm"):
            subprocess.run([ROOT / "scripts/install-packages", ROOT / "scripts/packages/npm.txt"],
                           check=True)
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix",
                        folder, SPEEDSCOPE], check=True)
    return page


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
