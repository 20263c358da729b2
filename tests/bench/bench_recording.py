"""Recording at full speed, and reading it back."""
import subprocess
import time

from support.build import c_program
from support.paths import GCBPF, ROOT
from support.recordings import report as read_report

# Four spans, with the heap sizes and the cycle that a collector would report.
CYCLE = ("begin gc young begin phase mark begin phase roots end phase end phase "
         "begin phase sweep end phase heap 9000000 1000000 end gc")


def record(run, name, *command):
    path = run.folder / name
    recorder = run.gcbpf("record", "-o", path, "--", *command)
    assert recorder.wait() == 0, recorder.err
    result = read_report(path)
    return path, result, sum(span["count"] for span in result["processes"][0]["spans"])


def read(path, *options):
    """The best seconds of three runs, and the peak megabytes."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        # A child of Python would inherit its peak memory.
        result = subprocess.run(["time", "-f", "%M", GCBPF, "report", path, *options], check=True,
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds.append(time.perf_counter() - start)
    return min(seconds), int(result.stderr) / 1024


def main(run, report):
    script = c_program("script.c")
    peaks = []
    for name, words in (("1M pauses", "repeat 1000000 pause young 0 done"),
                        ("1M spans", f"repeat 250000 {CYCLE} done"),
                        ("10M spans", f"repeat 2500000 {CYCLE} done")):
        path, result, spans = record(run, name, script, *words.split())
        report.figure(f"{name}: events recorded",
                      result["recordings"][0]["events"] * 1e9 / result["elapsed_ns"], "a second")
        report.target(f"{name}: events lost", result["lost"], at_most=0)
        report.target(f"{name}: on disk", path.stat().st_size / spans, "B/span", at_most=10)
        seconds, megabytes = read(path)
        report.target(f"{name}: report reads", spans / seconds / 1e6, "M spans/s", at_least=5)
        report.figure(f"{name}: report's peak memory", megabytes, "MB")
        peaks.append(megabytes)
    report.target("report's memory at 10M spans over that at 1M", peaks[2] / peaks[1], "x",
                  at_most=1.2)
    page = run.folder / "page.html"
    report.figure("10M spans: report --html takes", read(path, "--html", "-o", page)[0], "s")
    report.figure("10M spans: the page", page.stat().st_size / 1024, "kB")

    example = c_program(ROOT / "probes/examples/concurrent.c")
    path, _, spans = record(run, "example", example, "-n", 50_000_000)
    report.target("the concurrent example: on disk", path.stat().st_size / spans, "B/span",
                  at_most=10)
