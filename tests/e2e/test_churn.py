"""Memory stays flat while processes come and go."""
import re
import shutil
import subprocess
from pathlib import Path

from support.build import c_program
from support.paths import GCBPF
from support.processes import wait_for
from support.prometheus import Server
from support.recordings import report

BRIEF = 1200
PAUSES = 6
CHURN = (f'for i in $(seq $1); do "$0" repeat {PAUSES} begin gc young begin phase mark end phase '
         'count freed 1 alloc 8 heap 900 100 end gc done; done')
# A sanitizer keeps freed memory, and pads the rest.
MOST_MEGABYTES = 1000 if b"__asan_init" in Path(GCBPF).read_bytes() else 12


def megabytes(tracer):
    return int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{tracer.pid}/status").read_text())[1]
               ) / 1024


def test_no_command_grows_with_the_processes_that_have_exited(run, tmp_path):
    private = shutil.copy(c_program("script.c"), tmp_path / "private")
    server = Server(run, "--exe", private, "-i", "0.2")
    tracers = {words: run.trace(*words.split(), "--exe", private, cwd=tmp_path)
               for words in ("", "--json", "--json -i 600", "log", "log --cycles", "top",
                             "record -o all.rec", "record --last 1s -o last.rec")}
    tracers["serve"] = server.tracer
    before = {words: megabytes(tracer) for words, tracer in tracers.items()}
    subprocess.run(["sh", "-c", CHURN, private, str(BRIEF)], check=True)
    wait_for(lambda: server.scrape().sum("pause_seconds_count") == BRIEF * PAUSES, "every pause")
    for words, tracer in tracers.items():
        wait_for(lambda: megabytes(tracer) - before[words] < MOST_MEGABYTES,
                 f"`gcbpf {words}` to shrink from {megabytes(tracer):.0f} MB", seconds=10)
        tracer.stop()

    for totals in (tracers["--json"].totals, tracers["--json -i 600"].totals,
                   report(tmp_path / "all.rec")):
        assert [process["comm"] for process in totals["processes"]] == ["private"] * BRIEF
        assert [(process["pauses"]["count"], process["counts"], process["allocs"]["count"])
                for process in totals["processes"]] == [(PAUSES, {"freed": PAUSES}, PAUSES)] * BRIEF
    in_view = re.findall(r"^pauses ([\d,]+) ·", tracers[""].out.partition("Totals")[2], re.M)
    in_log = re.findall(r": ([\d,]+) pauses, total", tracers["log"].err)
    for counts in (in_view, in_log):
        assert sum(int(count.replace(",", "")) for count in counts) == BRIEF * PAUSES
