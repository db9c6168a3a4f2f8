"""Public data that is not shipped with the project."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DATA = ROOT.parent / "shared" / "data"


def reference(name):
    path = DATA / name
    if not path.exists():
        pytest.skip(f"the public reference data ({name}) is not beside the checkout")
    return path
