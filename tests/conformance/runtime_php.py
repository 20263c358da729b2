"""PHP against gc_status()."""
from conformance.harness import WORKLOADS, Build


def check(process, account):
    assert process["cycles"] == account.details["runs"]
    assert process["counts"]["collected"] == account.details["collected"] > 0


BUILDS = [
    Build("php-8.2-debian", "php", lambda folder: ["php", "-n", WORKLOADS / "rings.php"], 30,
          check=check, bench=True),
]
