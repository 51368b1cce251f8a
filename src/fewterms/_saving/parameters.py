"""Values that the user chose: parameters, which only `fit` reads and checks, and class labels."""

import math
from collections.abc import Collection, Mapping
from typing import Any, SupportsFloat

import numpy as np
import pandas as pd

from fewterms._estimators.fitted import guess_text
from fewterms._formula import Expression
from fewterms._saving.kinds import NUMBER, DictOf, FileState, Kind, ListOf, read_part, refuse


class _Label:
    def write(self, value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        return value if isinstance(value, str | int) else float(value)

    def read(self, data: Any, context: FileState) -> Any:
        return data if isinstance(data, str | int | float) else refuse("must be a label")


class _Parameter:
    """What JSON has no type for is an object with one key, which names the type."""

    def write(self, value: Any) -> Any:
        # Fitting has moved a generator on, so it would not repeat the fit anyway.
        if value is None or value is pd.NA or isinstance(value, _GENERATORS):
            return None
        if isinstance(value, Expression):
            return guess_text(value)  # A guess is read from its text.
        if isinstance(value, Mapping):
            return {"mapping": [[self.write(key), self.write(item)] for key, item in value.items()]}
        if isinstance(value, Collection) and not isinstance(value, str):
            items = [self.write(item) for item in value]
            return {"tuple": items} if isinstance(value, tuple) else items
        if not isinstance(value, str | SupportsFloat):
            raise TypeError(f"A parameter of type {type(value).__name__} cannot be saved.")
        plain = LABEL.write(value)
        is_special = isinstance(plain, float) and not math.isfinite(plain)
        return {"number": NUMBER.write(plain)} if is_special else plain

    def read(self, data: Any, context: FileState) -> Any:
        if isinstance(data, list):
            return ListOf(self, container=list).read(data, context)
        if not isinstance(data, dict):
            return data
        kinds: dict[str, Kind] = {
            "number": NUMBER,
            "tuple": ListOf(self),
            "mapping": ListOf(ListOf(self), container=_dict),
        }
        if len(data) != 1 or not data.keys() <= kinds.keys():
            refuse(f"must have exactly one of the keys {', '.join(kinds)}")
        ((key, item),) = data.items()
        return read_part(key, kinds[key], item, context)


def _dict(pairs: list[Any]) -> dict[Any, Any]:
    try:
        return dict(pairs)
    except (TypeError, ValueError):
        refuse("must hold pairs of a key and a value")


_GENERATORS = (np.random.RandomState, np.random.Generator)

LABEL = _Label()
PARAMETERS = DictOf(_Parameter())
