"""A record as JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any


def as_json(record: Mapping[str, Any]) -> str:
    return json.dumps(_plain(record), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    """What JSON can hold. It has no NaN and no infinity, so these become null."""
    if hasattr(value, "tolist"):  # An array or a NumPy number.
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
