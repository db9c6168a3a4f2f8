import pytest


def assert_holds(found, expected):
    """Another release may add fields, and kernels compiled elsewhere may round the last digits otherwise."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == (
            pytest.approx(expected, rel=1e-9, abs=1e-12) if isinstance(expected, float) else expected
        )
