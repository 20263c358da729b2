"""The example collectors."""
from support.build import c_program
from support.paths import ROOT


def example(name, *flags):
    return c_program(ROOT / f"probes/examples/{name}.c", *flags)


def books(output):
    """What an example printed about itself."""
    pairs = (line.split("=") for line in output.splitlines() if not line.startswith("{"))
    return {pair[0]: int(pair[1]) for pair in pairs if len(pair) == 2}
