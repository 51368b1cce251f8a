"""What an account is made of. All text is plain: each writer makes it harmless in its own way."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fewterms._common.arrays import Floats
from fewterms._expression.tokens import printable
from fewterms._formula import Expression

MOST_ROWS_OF_A_PAGE = 2000
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Figures:
    """Numbers that are already written, in ASCII, to be aligned as numbers."""

    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def typeset(self) -> str:
        def power(exponent: re.Match[str]) -> str:
            return " × 10" + str(int(exponent[1])).translate(_SUPERSCRIPTS)

        return re.sub(r"e([+-]\d+)", power, self.text).replace("-", "−").replace("inf", "∞")


def figures(value: float, digits: int = 4, *, zeros: bool = True) -> Figures:
    """With `digits` significant digits, except that up to six whole ones are all shown."""
    if 1 <= abs(value) < 1e6:
        digits = max(digits, len(f"{abs(value):.0f}"))
    text = f"{value:{'#' if zeros and value else ''}.{digits}g}"
    return Figures(text.replace("nan", "unknown").replace(".e", "e").rstrip("."))


def resolving(value: float, difference: float, least: int = 2, *, zeros: bool = True) -> Figures:
    """With the digits that it takes to show two digits of `difference`."""
    if not (0 < abs(value) < math.inf and 0 < difference < math.inf):
        return figures(value, 12 if difference == 0 else 6, zeros=False)
    digits = 2 + math.floor(math.log10(abs(value))) - math.floor(math.log10(difference))
    return figures(value, min(max(digits, least), 15), zeros=zeros and digits < 15)


def round_grid(low: float, high: float, most_steps: int) -> Floats:
    """Both ends, and between them the multiples of 1, 2 or 5 times a power of ten."""
    if not low < high:
        return np.array([low], np.float64)
    least = (high - low) / most_steps
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * size for size in (1, 2, 5, 10) if power * size >= least)
    inner = step * np.arange(math.ceil(low / step + 0.1), math.floor(high / step - 0.1) + 1)
    return np.array([low, *(float(f"{value:.15g}") for value in inner), high], np.float64)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Equation(NamedTuple):
    left: str
    right: Expression


class Plot(NamedTuple):
    """It names its function, so that only a run with a report has to load matplotlib."""

    function: str  # In `fewterms.plots`.
    arguments: Mapping[str, Any]
    caption: str
    height: float = 3.3  # In inches.
    width: float = 4.9


@dataclass(frozen=True)
class Section:
    """`table` may hold numbers, text and formulas. The terminal shows only it and `sentences`."""

    title: str
    sentences: Sequence[str] = ()
    table: pd.DataFrame | None = None
    equation: Equation | None = None
    plots: Sequence[Plot] = ()
    listings: Mapping[str, Callable[[], str]] = field(default_factory=dict)  # Only a page asks.
    page_only: bool = False
    is_detail: bool = False  # The page folds it, and the terminal shows it only if asked.

    def __bool__(self) -> bool:
        return bool(self.sentences or self.table is not None or self.plots or self.listings)


@dataclass(frozen=True)
class Account:
    title: str
    formula: Equation  # As the terminal shows it.
    short: Expression  # As a paper does.
    typeset: Sequence[Equation]  # As the page does.
    notes: Sequence[str]  # What must be read with the formula.
    sections: Sequence[Section]
    record: dict[str, Any]
    other_formulas: Sequence[Equation] = ()  # Of other classes: they stand before `formula`.
    is_exported: bool = True


class TableColumn(NamedTuple):
    title: str
    cells: list[str | Figures | Expression]
    is_numeric: bool


def filled_columns(table: pd.DataFrame) -> list[TableColumn]:
    """The columns that hold anything, with their numbers rounded and control codes escaped."""
    columns = ((printable(str(title)), list(map(_cell, values))) for title, values in table.items())
    return [
        TableColumn(title, cells, any(isinstance(cell, Figures) for cell in cells))
        for title, cells in columns
        if any(cells)
    ]


def _cell(value: object) -> str | Figures | Expression:
    if isinstance(value, Figures | Expression):
        return value
    if pd.isna(value):
        return ""
    if isinstance(value, Real):
        return Figures(str(value)) if isinstance(value, Integral) else figures(float(value))
    return printable(str(value))
