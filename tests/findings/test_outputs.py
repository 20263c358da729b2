"""Every output gives the same findings."""
import json

from findings.test_go import go
from support.build import c_program
from support.processes import wait_for
from support.prometheus import Server
from support.recordings import block_of, gcbpf, header, report, write_messages

MS, MB = 10**6, 2**20


def flat(text):
    return " ".join(text.split())


def test_the_live_outputs_agree(run):
    case = go(None, "explicit", number=2)
    target = run.target(*case.program, *case.arguments)
    server = Server(run, "-p", f"{target.pid},{run.target(c_program('script.c')).pid}", "-i", 0.2)
    view, top, lines = (run.gcbpf(*command, "-p", target.pid, "-d", 1.5)
                        for command in ((), ("top",), ("--json",)))
    finding = lines.finish().process["findings"][0]
    assert finding["kind"] == "explicit_collections" and "main.tidyUp" in finding["summary"]
    for tracer in (view, top):
        screen = tracer.finish().out.partition("Totals")[2]
        assert "Explicit calls started" in screen and finding["advice"] in flat(screen)
    screen = view.out.partition("Totals\n")[2].splitlines()
    assert len(screen) <= 24 and max(map(len, screen)) <= 80
    wait_for(lambda: server.scrape().sum("finding", kind=finding["kind"]) == 1, "the gauge")
    target.kill()
    wait_for(lambda: server.scrape().sum("finding", kind=finding["kind"]) == 0, "it to fall")


def recording(path, pause_ms, live_mb, seconds=10, pid=1):
    """A heap of 100 MB that is collected twice a second."""
    block = block_of([((100 + 500 * i) * MS, pause_ms * MS) for i in range(2 * seconds)],
                     seconds * 10**9, pid=pid)
    tally = block.tallies[0]
    tally.vitals.heap_limit = 100 * MB
    tally.live.extend([3, 400 * MS, live_mb * MB])
    return write_messages(path, [header(), block])


def test_diff_says_what_went_away(tmp_path):
    sick, well = recording(tmp_path / "sick", 200, 95), recording(tmp_path / "well", 2, 20)
    brief = recording(tmp_path / "brief", 2, 20, seconds=1)

    def fates(*files):
        found = json.loads(gcbpf("diff", "--json", *files).stdout)["findings"]
        return {fate: kinds for fate, kinds in found.items() if kinds}

    assert fates(sick, well) == {"gone": ["heap_at_limit"]}
    assert fates(well, sick) == {"new": ["heap_at_limit"]}
    assert fates(sick, sick) == {"remaining": ["heap_at_limit"]}
    assert fates(sick, brief) == {"unjudged": ["heap_at_limit"]}
    assert "\ngone    The live heap of 95 MB is 95% of" in gcbpf("diff", sick, well).stdout


def test_health_is_claimed_only_when_it_is_known(tmp_path):
    def text(*arguments, **options):
        return flat(gcbpf("report", recording(tmp_path / "gc.rec", *arguments, **options)).stdout)

    assert "GC is not the problem: it pauses or stalls for 0.4% of the time." in text(2, 20)
    assert "Too short a watch" in text(2, 20, seconds=1)
    costly = text(200, 20)
    assert "GC takes 40% of the time" in costly and "not the problem" not in costly


def test_one_sick_worker_is_not_lost_in_its_service(tmp_path):
    files = [recording(tmp_path / f"{pid}.rec", *((60, 95) if pid == 7 else (5, 20)), pid=pid)
             for pid in range(1, 9)]
    merged = report(*files)["merged"]
    assert merged["cost"]["paused_share"] < 0.05
    (finding,) = merged["findings"]
    assert finding["kind"] == "heap_at_limit" and " 7: The live heap" in finding["summary"]
