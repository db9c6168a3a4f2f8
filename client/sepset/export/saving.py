"""Chooses a writer by the file's extension."""

import json
import os
from pathlib import Path

from sepset.errors import InvalidInputError
from sepset.results.result import Result


def save(result: Result, path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() != ".json":
        raise InvalidInputError(f"Cannot write {str(path)!r}: use the extension .json.")
    Path(path).write_text(json.dumps(result.to_dict()))
