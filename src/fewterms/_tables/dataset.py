"""From a table to a model's inputs. Every column and every row is accounted for."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewterms._arrays import Floats, Ints
from fewterms._tables.choices import Choices
from fewterms._tables.columns import Column
from fewterms._tables.events import read_events
from fewterms._tables.legend import Spellings, TableLegend
from fewterms._tables.roles import ColumnStatus, Roles, UnreadCell
from fewterms._tables.table import RowsLeftOut, Table, first_few
from fewterms._tables.target import Target


@dataclass(frozen=True)
class Dataset:
    """The usable rows and columns. Only `X` can still have blanks."""

    target: str
    X: pd.DataFrame
    y: NDArray[Any]  # Floats, or labels.
    sigma: Floats | None
    groups: Ints | None
    rows: Ints
    cells: dict[str, str]  # Where a spreadsheet shows each input's first value.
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
    inputs = roles.take_inputs(target.column)
    X = pd.DataFrame({column.name: column.values for column in inputs})
    if choices.complete_rows:
        X = roles.complete_rows(X)
    bars = _error_bars(target, sigma, roles, table.rows)
    censored = _censored(target, event, choices.event_label, roles)
    return Dataset(
        target=target.column.name,
        X=X,
        y=target.column.values[roles.kept],
        sigma=bars,
        groups=None if groups is None else pd.factorize(groups.values[roles.kept])[0],
        rows=table.rows[roles.kept],
        cells={name: table.address(name) for name in X},
        columns=tuple(roles.statuses[name] for name in table.columns),
        rows_left_out=tuple(roles.rows_left_out),
        unread_cells=tuple(roles.unread_cells),
        notes=tuple(roles.notes),
        exposure=None if exposure is None else exposure.values[roles.kept],
        censored=censored,
        spellings={column.name: column.spellings for column in inputs if column.spellings},
    )


def _error_bars(target: Target, sigma: Column | None, roles: Roles, rows: Ints) -> Floats | None:
    if target.bars is not None:
        bars = f"The numbers after ± in {target.column.name!r}"
        lacking = rows[roles.kept & ~(target.bars > 0)].tolist()
        if sigma is not None:
            roles.notes.append(f"{bars} are not used, since --sigma names {sigma.name!r}.")
        elif lacking:
            roles.notes.append(
                f"{bars} are not used, since some rows have none above zero: {first_few(lacking)}."
            )
        else:
            roles.notes.append(f"{bars} are its error bars, taken as one standard deviation.")
            return target.bars[roles.kept]
    return None if sigma is None else sigma.values[roles.kept]


def _censored(target: Target, event: Column | None, label: str | None, roles: Roles) -> Ints | None:
    sides = np.zeros(roles.kept.sum(), dtype=np.int64)
    if target.sides is not None:
        sides += target.sides[roles.kept]
    if event is not None:
        happened, note = read_events(event, roles.kept, label)
        roles.notes.append(note)
        sides[~happened] = 1
    return sides if sides.any() else None
