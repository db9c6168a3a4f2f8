"""Results as JSON."""

import json
import math
from collections.abc import Mapping
from dataclasses import is_dataclass
from datetime import datetime
from typing import Any


def plain(value: Any) -> Any:
    """Only what JSON has. A number that is not finite becomes null."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    for conversion in ("tolist", "to_pylist", "fields"):
        if hasattr(value, conversion):
            return plain(getattr(value, conversion)())
    if is_dataclass(value):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    return [plain(item) for item in value]


def to_json(value: Any) -> str:
    return json.dumps(plain(value), allow_nan=False)
