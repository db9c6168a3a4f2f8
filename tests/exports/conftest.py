import pytest

from tests.exports.planted import planted


@pytest.fixture
def small(embedded):
    """A 4-cycle and a lone node."""
    edges = [(0, 1, 0.5), (1, 2, -0.25), (2, 3, 0.125), (0, 3, 0.0625)]
    return planted(embedded, list("abcde"), edges, [1, 0.9, 0.5, 0.25], [True, True, False, True])
