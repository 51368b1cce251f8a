"""The kinds of value in a saved model: how each is written as JSON, and checked as it is read."""

import math
import re
import sys
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol, SupportsFloat

import numpy as np
import pandas as pd

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._estimators.fitted import guess_text
from fewterms._formula import Expression

_SURROGATE = re.compile(r"[\ud800-\udfff]")
_NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


class DamageError(ValueError):
    """What is wrong with a file, and where in it."""

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.place: list[str] = []

    def __str__(self) -> str:
        return f"{'/'.join(self.place) or 'the file'} {self.problem}"


@dataclass
class FileState:
    """What the parts of one file must agree on. A new length is fixed where it is first met."""

    encoding: Encoding = field(default_factory=lambda: Encoding(()))
    column_names: frozenset[str] = frozenset()
    input_names: tuple[str, ...] = ()
    lengths: dict[str, int] = field(default_factory=dict)
    characters: int = 0  # That the names met so far take, with their repeats.


class Kind(Protocol):
    def write(self, value: Any) -> Any: ...

    def read(self, data: Any, context: FileState) -> Any: ...


def refuse(problem: str) -> NoReturn:
    raise DamageError(problem)


def read_part(key: object, kind: Kind, data: Any, context: FileState) -> Any:
    try:
        return kind.read(data, context)
    except DamageError as error:
        error.place.insert(0, ascii(key).strip("'")[:60])
        raise


def _expect(data: Any, exact_type: type, what: str) -> Any:
    return data if type(data) is exact_type else refuse(f"must be {what}")


@dataclass(frozen=True)
class _Plain:
    type: type
    what: str

    def write(self, value: Any) -> Any:
        return self.type(value)

    def read(self, data: Any, context: FileState) -> Any:
        return _expect(data, self.type, self.what)


class _Unicode:
    def write(self, value: Any) -> str:
        return str(value)

    def read(self, data: Any, context: FileState) -> str:
        """JSON can spell half of a surrogate pair, which no encoding can write."""
        return refuse("is not Unicode") if _SURROGATE.search(_expect(data, str, "text")) else data


@dataclass(frozen=True)
class Integer:
    """With `below`, a position among that many things."""

    below: str | None = None

    def write(self, value: Any) -> int:
        return int(value)

    def read(self, data: Any, context: FileState) -> int:
        low, high = (0, context.lengths[self.below]) if self.below else (-(2**63), 2**63)
        if not low <= _expect(data, int, "a whole number") < high:
            refuse("is out of range")
        return data


@dataclass(frozen=True)
class Number:
    """JSON has no NaN or infinity, so they are written as text."""

    finite: bool = False

    def write(self, value: Any) -> float | str:
        if math.isfinite(value):
            return float(value)
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"

    def read(self, data: Any, context: FileState) -> float:
        if type(data) is str and data in _NOT_FINITE and not self.finite:
            return _NOT_FINITE[data]
        if type(data) not in (int, float) or abs(data) > sys.float_info.max:
            refuse("must be a finite number" if self.finite else "must be a number")
        return float(data)


class OneOf:
    def __init__(self, *choices: str | None) -> None:
        self._choices = choices

    def write(self, value: Any) -> Any:
        return value

    def read(self, data: Any, context: FileState) -> Any:
        return data if data in self._choices else refuse(f"must be one of {self._choices}")


@dataclass(frozen=True)
class Nullable:
    kind: Kind

    def write(self, value: Any) -> Any:
        return None if value is None else self.kind.write(value)

    def read(self, data: Any, context: FileState) -> Any:
        return None if data is None else self.kind.read(data, context)


@dataclass(frozen=True)
class ListOf:
    """A list, read into `container`. Lists that name the same `length` must be equally long."""

    kind: Kind
    length: str | None = None
    container: Callable[[list[Any]], Any] = tuple

    def write(self, value: Any) -> list[Any]:
        return [self.kind.write(item) for item in value]

    def read(self, data: Any, context: FileState) -> Any:
        count = len(_expect(data, list, "a list"))
        if self.length and count != context.lengths.setdefault(self.length, count):
            refuse(f"has {count:,} entries for {context.lengths[self.length]:,} {self.length}")
        return self.container([read_part(i, self.kind, x, context) for i, x in enumerate(data)])


def array_of(kind: Kind, length: str | None = None) -> ListOf:
    dtypes: dict[type, type] = {Number: np.float64, Integer: np.int64}
    dtype = dtypes.get(type(kind), bool if kind is FLAG else object)
    return ListOf(kind, length, lambda items: np.fromiter(items, dtype, len(items)))


def matrix(rows: list[Any]) -> Floats:
    """A container for a list of arrays."""
    if len({len(row) for row in rows}) > 1:
        refuse("has rows of different lengths")
    return np.array(rows) if rows else np.zeros((0, 0))


@dataclass(frozen=True)
class DictOf:
    kind: Kind

    def write(self, value: Mapping[str, Any]) -> dict[str, Any]:
        return {key: self.kind.write(item) for key, item in value.items()}

    def read(self, data: Any, context: FileState) -> dict[str, Any]:
        items = _expect(data, dict, "an object").items()
        return {key: read_part(key, self.kind, item, context) for key, item in items}


@dataclass(frozen=True)
class Codec:
    """An object with exactly these fields. `encode` takes a value to them, and `decode` back."""

    fields: Mapping[str, Kind]
    encode: Callable[[Any], Mapping[str, Any]] = dict
    decode: Callable[[dict[str, Any]], Any] = dict

    def write(self, value: Any) -> dict[str, Any]:
        parts = self.encode(value)
        return {key: kind.write(parts[key]) for key, kind in self.fields.items()}

    def read(self, data: Any, context: FileState) -> Any:
        check_fields(data, self.fields)
        fields = self.fields.items()
        return self.decode({key: read_part(key, kind, data[key], context) for key, kind in fields})


@dataclass(frozen=True)
class Frame:
    """A DataFrame, as an object of columns. The column named by `index` is its index."""

    columns: Mapping[str, Kind]
    index: str | None = None
    length: str | None = None
    optional: Collection[str] = ()

    def write(self, value: pd.DataFrame) -> dict[str, Any]:
        return {
            name: ListOf(kind).write(value.index if name == self.index else value[name])
            for name, kind in self._present(value).items()
        }

    def read(self, data: Any, context: FileState) -> pd.DataFrame:
        present = self._present(OBJECT.read(data, context))
        arrays = {name: array_of(kind, self.length) for name, kind in present.items()}
        columns = Codec(arrays).read(data, context)
        if len({len(column) for column in columns.values()}) > 1:
            refuse("has columns of different lengths")
        frame = pd.DataFrame(columns)
        return frame.set_index(self.index) if self.index else frame

    def _present(self, names: Container[str]) -> dict[str, Kind]:
        columns = self.columns.items()
        return {name: kind for name, kind in columns if name in names or name not in self.optional}


def check_fields(data: Any, names: Collection[str]) -> None:
    _expect(data, dict, "an object")
    for name in names:
        if name not in data:
            refuse(f"lacks {name!r}")
    for name in data:
        if name not in names:
            refuse(f"has the unknown field {name[:60]!r}")


FLAG = _Plain(bool, "true or false")
TEXT = _Unicode()
OBJECT = _Plain(dict, "an object")
INTEGER = Integer()
NUMBER = Number()
FINITE = Number(finite=True)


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
