from conformance import table


def test_the_manual_lists_exactly_the_builds_that_are_tested():
    assert table.PAGE.read_text() == table.page(), "run `make docs`"
