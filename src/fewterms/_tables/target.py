"""A target's cells can say more than a number: `12.3 ± 0.4` has an error bar, `<0.1` is a limit."""

import re
from dataclasses import dataclass, replace

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._tables.columns import ColumnReader, TypedColumn
from fewterms._tables.grid import TEXT
from fewterms._tables.table import RawColumn

_SIDES = {"<": -1, "≤": -1, "⩽": -1, "＜": -1, ">": 1, "≥": 1, "⩾": 1, "＞": 1}
_PLUS_MINUS = re.compile(r"±|\+/?[-−]")
# The number, and what follows it: a unit, or the power of ten after a bracket.
_BAR = re.compile(r"(?P<size>[\d.,]+(?:[eE][-+−]?\d+)?)\s*\)?(?P<suffix>.*)")
_BARE_NUMBER = re.compile(r"[-+−]?[\d.,]+(?:[eE][-+−]?\d+)?")


@dataclass(frozen=True)
class TargetCells:
    column: TypedColumn
    bars: Floats | None = None  # NaN where a cell has none.
    sides: Ints | None = None  # 1 if the true value is above the cell's, -1 if below.


def read_target(reader: ColumnReader, raw: RawColumn, *, limits: bool) -> TargetCells:
    if raw.cells.dtype.kind == "f":
        return TargetCells(reader.as_found(raw))
    texts = raw.cells.tolist()
    sides = np.array([_SIDES.get(text[:1], 0) if limits else 0 for text in texts])
    if not sides.any() and not _PLUS_MINUS.search("\n".join(texts)):
        return TargetCells(reader.as_found(raw))
    values, bars = zip(*map(_value_and_bar, texts, sides), strict=True)
    column = reader.as_found(replace(raw, cells=np.array(values, dtype=TEXT)))
    if column.kind != "numbers" or _are_classes(column, sides):
        return TargetCells(reader.as_found(raw))
    column = replace(column, unread={position: texts[position] for position in column.unread})
    sizes = _bar_sizes(reader, raw, column, values, bars) if any(bars) else None
    return TargetCells(column, sizes, np.where(column.blank, 0, sides))


def _are_classes(column: TypedColumn, sides: Ints) -> bool:
    """With no exact value among them, <50 and >50 are labels rather than limits."""
    return bool((column.blank | (sides != 0)).all())


def _value_and_bar(text: str, side: int) -> tuple[str, str]:
    """`(1.2 ± 0.1) mg` gives `1.2 mg` and `0.1 mg`."""
    if side:
        return text[1:].lstrip("= ") or text, ""
    value, *rest = _PLUS_MINUS.split(text, maxsplit=1)
    bar = _BAR.fullmatch(rest[0].strip()) if rest else None
    if not bar:
        return text, ""
    value, suffix = value.strip("( "), bar["suffix"].rstrip(") ")
    is_relative = suffix.strip() == "%" and not (text.startswith("(") or value.endswith("%"))
    if _BARE_NUMBER.fullmatch(value) and not is_relative:
        value += suffix
    return value, bar["size"] + suffix


def _bar_sizes(
    reader: ColumnReader,
    raw: RawColumn,
    column: TypedColumn,
    values: tuple[str, ...],
    bars: tuple[str, ...],
) -> Floats:
    """The bars are read in one column with the values, to share their decimal mark and unit."""
    if column.unit != "%" and any(bar.endswith("%") for bar in bars):
        example = next(text for text in raw.cells.tolist() if text.endswith("%"))
        raise ValueError(
            f"In {example!r} of column {raw.name!r}, the percent sign could be the unit or mark a "
            "relative error. Put the error bars in a column of their own, for --sigma."
        )
    both = replace(raw, cells=np.array([*values, *bars], dtype=TEXT), stored_as_number=None)
    return reader.as_numbers(both, column.unit, differences=True).values[len(values) :]
