"""What an account is made of. All text is plain: each writer makes it harmless in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, NamedTuple

import pandas as pd

from fewterms._expression.tokens import printable
from fewterms._formula import Expression
from fewterms._summary.numbers import Figures, figures


class Equation(NamedTuple):
    left: str
    right: Expression


class Plot(NamedTuple):
    """It names its function, so that only a run with a report has to load matplotlib."""

    function: str  # In `fewterms.plots`.
    arguments: Mapping[str, Any]
    caption: str
    height: float = 3.3  # In inches.


@dataclass(frozen=True)
class Section:
    """`table` may hold numbers, text and formulas. The terminal shows only it and `sentences`."""

    title: str
    sentences: Sequence[str] = ()
    table: pd.DataFrame | None = None
    equation: Equation | None = None
    plots: Sequence[Plot] = ()
    listings: Mapping[str, str] = field(default_factory=dict)
    page_only: bool = False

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
