"""Runs each bench_NAME.py here, or those named. A script has main(run, report)."""
import importlib
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import measure
from support.processes import Processes

MOST_GROWTH = 12  # for ten times the input


class Report:
    def __init__(self):
        self.missed = []

    def figure(self, what, value, unit=""):
        print(f"  {what:<62}{value:>12,.{0 if abs(value) >= 100 else 2}f} {unit}", flush=True)

    def target(self, what, value, unit="", at_most=None, at_least=None):
        met = value <= at_most if at_least is None else value >= at_least
        goal = f"at most {at_most:g}" if at_least is None else f"at least {at_least:g}"
        self.figure(what, value, f"{unit:<8} {goal}: {'met' if met else 'MISSED'}")
        if not met:
            self.missed.append(what)

    def growth(self, what, unit, values):
        """`values` has the figure at two sizes, and `what` a place for the size."""
        for size, value in values.items():
            self.figure(what.format(f"{size:,}"), value, unit)
        small, large = values.values()
        self.target("  the larger against the smaller", large / small, "x", at_most=MOST_GROWTH)

    def noisy_figure(self, what, values, unit):
        low, high = measure.median_interval(values)
        self.figure(what, statistics.median(values), f"{unit} ({low:.1f} to {high:.1f})")

    def noisy_target(self, what, values, unit, at_most):
        """Judges their median, unless its 95% confidence interval holds the target."""
        low, high = measure.median_interval(values)
        unit = f"{unit} ({low:.1f} to {high:.1f})"
        if low <= at_most < high:
            self.figure(what, statistics.median(values), f"{unit} at most {at_most:g}: too noisy")
        else:
            self.target(what, statistics.median(values), unit, at_most=at_most)


def main():
    here = Path(__file__).parent
    names = sys.argv[1:] or sorted(path.stem[len("bench_"):] for path in here.glob("bench_*.py"))
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    report = Report()
    for name in names:
        script = importlib.import_module(f"bench_{name}")
        print(f"\n{name}: {script.__doc__.splitlines()[0]}", flush=True)
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as run:
            script.main(run, report)
        print(f"  ({time.monotonic() - started:.0f} s)")
    print(f"\nTargets missed: {len(report.missed)}", *report.missed, sep="\n  ")
    return bool(report.missed)


if __name__ == "__main__":
    sys.exit(main())
