import pytest

import sepset


@pytest.fixture(scope="session")
def lawn():
    """P(wet) is 0.44838, and P(rain | wet) is 0.16038 / 0.44838. Only rain or the sprinkler wets it."""
    return sepset.Model.bayesian_network(
        {"rain": ["yes", "no"], "sprinkler": ["on", "off"], "wet": ["yes", "no"]},
        {
            "rain": [0.2, 0.8],
            "sprinkler": [[0.01, 0.99], [0.4, 0.6]],
            "wet": [[[0.99, 0.01], [0.8, 0.2]], [[0.9, 0.1], [0, 1]]],
        },
        {"sprinkler": ["rain"], "wet": ["rain", "sprinkler"]},
    )


@pytest.fixture
def lawn_file(lawn, tmp_path):
    lawn.save(tmp_path / "lawn.sepset")
    return tmp_path / "lawn.sepset"
