"""From a table to a model's inputs. Every column and every row is accounted for."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewterms._common.arrays import Floats, Ints
from fewterms._common.wording import first_few
from fewterms._tables.choices import Choices
from fewterms._tables.legend import Spellings, TableLegend
from fewterms._tables.roles import ColumnStatus, Roles, UnreadCell
from fewterms._tables.table import RowsLeftOut, Table
from fewterms._tables.target import read_events


@dataclass(frozen=True)
class Dataset:
    """The usable rows and columns. Only `X` can still have blanks."""

    target: str
    X: pd.DataFrame
    y: NDArray[Any]  # Floats, or labels.
    sigma: Floats | None
    groups: Ints | None
    rows: Ints
    cells: dict[str, str]  # Each input's first value in a spreadsheet: B2, or B2*100 for `45%`.
    columns: tuple[ColumnStatus, ...]
    rows_left_out: tuple[RowsLeftOut, ...]
    unread_cells: tuple[UnreadCell, ...]
    notes: tuple[str, ...]
    exposure: Floats | None = None
    censored: Ints | None = None  # 0 for an exact y, 1 if the true one is above it, -1 if below.
    spellings: Spellings = field(default_factory=dict)  # By column, what was read as each level.

    @property
    def groups_name(self) -> str | None:
        return next((column.name for column in self.columns if column.role == "groups"), None)

    @property
    def legend(self) -> TableLegend:
        units = {c.name: c.unit for c in self.columns if c.unit and c.role != "left out"}
        return TableLegend(self.cells, units, self.spellings)


def build_dataset(table: Table, choices: Choices) -> Dataset:
    if choices.event_label is not None and not choices.event:
        raise ValueError("--event-label names a value of the --event column, which is not given.")
    roles = Roles(table, choices)
    target = roles.take_target()
    sigma = roles.take(choices.sigma, "error bars") if choices.sigma else None
    groups = roles.take(choices.groups, "groups") if choices.groups else None
    exposure = roles.take(choices.exposure, "exposure") if choices.exposure else None
    event = roles.take(choices.event, "event") if choices.event else None
    inputs = roles.take_inputs()
    X = pd.DataFrame({column.name: column.values for column in inputs})
    if choices.complete_rows:
        X = roles.complete_rows(X)
    # One observation for each of the target's cells: with replicates, several in a row.
    measured = ~target.column.blank.reshape(-1, len(table.rows)) & roles.kept
    rows, replicates = np.nonzero(measured.T)
    cells = replicates * len(table.rows) + rows
    if len(rows) > len(X):
        X = X.iloc[roles.kept.cumsum()[rows] - 1].reset_index(drop=True)
    bars = None if sigma is None else sigma.values[rows]
    if target.bars is not None:
        obstacle = _why_not_own_bars(target.bars[cells], table.rows[rows], choices)
        use = f"not used, since {obstacle}" if obstacle else "its error bars (standard deviations)"
        roles.notes.append(f"The numbers after ± in {target.column.name!r} are {use}.")
        bars = bars if obstacle else target.bars[cells]
    censored = np.zeros(len(rows), np.int64) if target.sides is None else target.sides[cells]
    if event is not None:
        happened, note = read_events(event, rows, choices.event_label)
        censored[~happened] = 1
        roles.notes.append(note)
    return Dataset(
        target=target.column.name,
        X=X,
        y=target.column.values[cells],
        sigma=bars,
        groups=None if groups is None else pd.factorize(groups.values[rows])[0],
        rows=table.rows[rows],
        cells={name: table.address(name) + _scaled(roles.factors.get(name, 1.0)) for name in X},
        columns=tuple(roles.statuses[name] for name in table.columns),
        rows_left_out=tuple(roles.rows_left_out),
        unread_cells=tuple(roles.unread_cells),
        notes=(*roles.warnings(), *roles.notes),
        exposure=None if exposure is None else exposure.values[rows],
        censored=censored if censored.any() else None,
        spellings={column.name: column.spellings for column in inputs if column.spellings},
    )


def _scaled(factor: float) -> str:
    return "" if factor == 1 else f"*{factor:.15g}"


def _why_not_own_bars(bars: Floats, rows: Ints, choices: Choices) -> str | None:
    if choices.sigma:
        return "--sigma names others"
    if not choices.takes_error_bars:
        return "this method takes no error bars"
    if lacking := rows[~(bars > 0)].tolist():
        return f"some rows have none above zero: {first_few(lacking)}"
    return None
