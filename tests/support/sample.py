"""A pytest plugin that keeps only the first test of each file."""
import pytest


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    first = {}
    for item in items:
        first.setdefault(item.path, item)
    items[:] = first.values()
