import pytest

from findings.harness import dice


@pytest.fixture
def roll(request):
    """The random choices of this test."""
    return dice(request.node.name)
