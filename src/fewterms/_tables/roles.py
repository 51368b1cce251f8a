"""Handing out the columns' roles, with a reason for every column and row that is left out."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.wording import first_few
from fewterms._tables import choices as screening
from fewterms._tables.columns import (
    ColumnReader,
    TypedColumn,
    cell_texts,
    check_calculated,
    uncalculated,
)
from fewterms._tables.names import find_name, find_names
from fewterms._tables.quantities import spreadsheet_factor
from fewterms._tables.table import BROKEN, SECOND_TABLE, RowsLeftOut, Table
from fewterms._tables.target import (
    TargetCells,
    find_target,
    first_of_each_row,
    joined,
    measures_target,
    read_target,
)

Role = Literal["target", "input", "error bars", "groups", "exposure", "event", "left out"]

FEWEST_ROWS = 3
_LARGE_SHARE = 0.1  # Of the rows.
_KEEPS = "; --include keeps it"


class ColumnStatus(NamedTuple):
    name: str
    role: Role
    reason: str  # Why it was left out, or else what it holds.
    unit: str = ""
    blanks: int = 0

    @property
    def description(self) -> str:
        if self.role == "left out":
            return f"left out ({self.reason})"
        return f"an input ({self.reason})" if self.role == "input" else f"the {self.role}"


class UnreadCell(NamedTuple):
    """A cell such as `<0.01` or `#DIV/0!`, which counts as a blank."""

    row: int
    column: str
    text: str


def unread_cells(column: TypedColumn, rows: Ints) -> list[UnreadCell]:
    return [UnreadCell(int(rows[at]), column.name, text) for at, text in column.unread.items()]


class Roles:
    """Hands out the columns' roles, and keeps the account while it does."""

    def __init__(self, table: Table, choices: screening.Choices) -> None:
        self._table = table
        self._choices = choices
        self._reader = ColumnReader(table)
        self._categorical = set(find_names(choices.categorical, table.columns))
        self.kept = np.ones(len(table.rows), dtype=np.bool_)
        self.statuses: dict[str, ColumnStatus] = {}
        self.rows_left_out = list(table.rows_left_out)
        self.unread_cells: list[UnreadCell] = []
        self.notes = list(table.notes)
        self.factors: dict[str, float] = {}  # From a spreadsheet's numbers to each input's.
        self._joined: list[str] = []  # Columns whose values come from other rows of their group.
        self._groups: TypedColumn | None = None
        self._stranded: list[str] = []  # Columns that have values only in rows that are left out.
        self._telling: list[str] = []  # Other columns whose absence may change the result.

    def take_target(self) -> TargetCells:
        """The target's cells, one replicate after another if it has several columns."""
        name, columns = find_target(self._table, self._choices.target, self._reader)
        raw = joined(name, columns)
        if self._categorical & {column.name for column in columns}:
            target = TargetCells(self._reader.as_labels(raw))
        else:
            target = read_target(self._reader, raw, limits=self._choices.limits)
        height = len(self._table.rows)
        self.unread_cells += [
            UnreadCell(int(self._table.rows[at % height]), columns[at // height].name, text)
            for at, text in target.column.unread.items()
        ]
        check_calculated(target.column)
        self._target = first_of_each_row(target.column, height)
        self._require(self._target, "target")
        status = self.statuses.pop(name)
        self.statuses |= {column.name: status._replace(name=column.name) for column in columns}
        if len(columns) > 1:
            listed = first_few([repr(column.name) for column in columns])
            self.notes.append(
                f"{listed} are taken as replicates of {name!r}, each a row of its own."
            )
        return target

    def take(self, wanted: str, role: Role) -> TypedColumn:
        """Read a column that every row must have a value in."""
        name = find_name(wanted, self._table.columns)
        if name in self.statuses:
            earlier = self.statuses[name].role
            raise ValueError(f"Column {name!r} cannot be both the {earlier} and the {role}.")
        column = self._read(name, as_labels=role == "groups")
        check_calculated(column)
        if role == "error bars" and column.unit and column.kind == "numbers":
            raw = self._table.columns[name]
            column = self._reader.as_numbers(raw, self._target.unit, differences=True)
        self._require(column, role)
        self._groups = column if role == "groups" else self._groups
        return column

    def take_inputs(self) -> list[TypedColumn]:
        target = self._target
        names, choices = self._table.columns, self._choices
        only, ignore = (set(find_names(given, names)) for given in (choices.only, choices.ignore))
        asked_for = only | set(find_names(choices.include, names))
        columns = []
        for name in [name for name in names if name not in self.statuses]:
            if not (choices.groups or name in asked_for) and screening.may_identify(name):
                found = self._reader.as_found(raw := names[name])
                self.notes += filter(None, [screening.repeated_identifier(found, raw, self.kept)])
            if name in ignore:
                self._refuse(name, "named in --ignore")
            elif only and name not in asked_for:
                self._refuse(name, choices.why_not_only)
            elif column := self._screened(name, target.name, asked_for=name in asked_for):
                columns.append(column)
        if len(self._stranded) >= max(len(columns), 1):
            raise ValueError(
                f"{first_few(list(map(repr, self._stranded)), 4)}: values only in rows that have "
                f"no {target.name!r}. If each record has one such row, name the column that "
                "identifies records with --groups; or else leave them out with --ignore."
            )
        columns = self._without_copies(columns, asked_for)
        if not columns:
            out = [
                f"{s.name!r} ({s.reason})" for s in self.statuses.values() if s.role == "left out"
            ]
            detail = f"Left out: {first_few(out, 4)}." if out else "Is --separator needed?"
            if any(s.reason.startswith(screening.DATES) for s in self.statuses.values()):
                detail += " To model time, add a column of days or seconds."
            raise ValueError(f"There is no column to explain the target with. {detail}")
        for column in columns:
            self._accept(column, "input")
        return columns

    def complete_rows(self, X: pd.DataFrame) -> pd.DataFrame:
        incomplete = np.zeros_like(self.kept)
        incomplete[self.kept] = X.isna().any(axis=1)
        self._leave_out_rows(incomplete, "a blank, with --complete-rows")
        return X.dropna(ignore_index=True)

    def warnings(self) -> list[str]:
        """On what was left out unasked and could change the result. The summary opens with them."""
        table, notes = self._table, []
        if names := [*self._stranded, *self._telling]:
            listed = [f"{name!r} ({self.statuses[name].reason})" for name in names]
            notes.append(f"Left out, though it may matter: {first_few(listed, 6)}.")
        if self._joined and self._groups:
            notes.append(
                f"{first_few(list(map(repr, self._joined)))}: taken from another row of the same "
                f"{self._groups.name!r}, since the rows that have the target leave them blank."
            )
        # A row with next to nothing in it, such as a reading that was never taken, is no loss.
        out = np.flatnonzero(~self.kept)
        filled = sum(cell_texts(raw.take(out)) != "" for raw in table.columns.values())
        idle = set(table.rows[out[filled * 3 < len(table.columns)]].tolist())
        first = len(table.rows_left_out)
        lost = {
            each.reason: count
            for at, each in enumerate(self.rows_left_out)
            if at >= first or each.reason in (SECOND_TABLE, *BROKEN)
            if (count := len(set(each.rows) - idle))
        }
        total = self.kept.sum() + sum(lost.values())
        if sum(lost.values()) > _LARGE_SHARE * total:
            why = "; ".join(f"{count:,}: {reason}" for reason, count in lost.items())
            notes.append(f"{sum(lost.values()):,} of {total:,} rows were left out ({why}).")
        return notes

    def _require(self, column: TypedColumn, role: Role) -> None:
        if role not in ("groups", "event") and not (role == "target" and self._choices.classes):
            _check_values(column, role)
        self._leave_out_rows(column.blank, f"no value for {column.name!r}")
        if role == "error bars":
            reason = f"the error bar {column.name!r} is not above zero"
            self._leave_out_rows(column.values <= 0, reason)
        if role == "exposure" and (wrong := self.kept & (column.values <= 0)).any():
            raise ValueError(
                f"An exposure must be above zero, but row {self._table.rows[wrong][0]} of column "
                f"{column.name!r} holds {column.values[wrong][0]:g}."
            )
        self._accept(column, role)

    def _read(self, name: str, *, as_labels: bool = False, is_input: bool = False) -> TypedColumn:
        raw, reader = self._table.columns[name], self._reader
        if as_labels or name in self._categorical:
            column = reader.as_labels(raw)
        else:
            column = reader.as_found(raw, is_input=is_input)
        if not column.is_uncalculated:
            self.unread_cells += unread_cells(column, self._table.rows)
        return column

    def _screened(self, name: str, target: str, *, asked_for: bool) -> TypedColumn | None:
        column, raw = self._read(name, is_input=True), self._table.columns[name]
        if column.is_uncalculated:
            self._refuse(name, "formulas that were never calculated")
            self.notes.append(uncalculated(name))
            return None
        if not asked_for and measures_target(self._table, name, target):
            self._refuse(name, f"under the target's own heading{_KEEPS}")
            return None
        if column.kind == "numbers":
            self.factors[name] = spreadsheet_factor(raw, column.values, column.unit)
        if (blank := column.blank)[self.kept].all() and not blank.all():
            if (shared := self._from_own_group(column)) is None:
                self._refuse(name, "values only in rows that are left out")
                self._stranded.append(name)
                return None
            column = shared
        column = replace(column, values=column.values[self.kept], unread={})
        reason = screening.why_unusable(column)
        if not (reason or asked_for) and (reason := screening.why_unsuitable(column, target, raw)):
            reason += _KEEPS
        if not reason:
            return column
        self._refuse(name, reason)
        is_counter = reason.startswith(("an identifier", "a saved index"))
        if self._tracks(column) if is_counter else reason not in ("no values", "constant"):
            self._telling += [name] * (not raw.unnamed or not is_counter)
        return None

    def _from_own_group(self, column: TypedColumn) -> TypedColumn | None:
        """A record's baseline row holds what its visits share, as in REDCap's exports."""
        if self._groups is None:
            return None
        groups = pd.Series(column.values).groupby(self._groups.values)
        if groups.nunique().max() != 1:
            return None
        self._joined.append(column.name)
        values = groups.transform("first").to_numpy()
        if column.kind != "numbers":
            values = np.where(pd.isna(values), np.array(None), values)
        return replace(column, values=values)

    def _numeric_target(self) -> Floats | None:
        y = self._target.values[self.kept]
        if y.dtype != object:
            return y
        return (y == y[0]).astype(np.float64) if len(set(y)) <= 2 else None

    def _tracks(self, column: TypedColumn) -> bool:
        y = self._numeric_target()
        return y is not None and screening.tracks(column, y, len(self._table.columns))

    def _without_copies(self, columns: list[TypedColumn], asked_for: set[str]) -> list[TypedColumn]:
        """If nothing else is related to the target, even a copy may simply be the answer."""
        if (y := self._numeric_target()) is None:
            return columns
        alike = {c.name: how for c in columns if (how := screening.likeness(c, y))}
        others_track = alike and any(self._tracks(c) for c in columns if c.name not in alike)
        for name, how in alike.items():
            if how == "copy" and others_track and name not in asked_for:
                self._refuse(name, f"a probable copy of the target{_KEEPS}")
                self._telling.append(name)
            else:
                self.notes.append(
                    f"{name!r} is an exact straight line in the target. If it was calculated from "
                    "the target, leave it out with --ignore."
                )
        return [column for column in columns if column.name not in self.statuses]

    def _accept(self, column: TypedColumn, role: Role) -> None:
        holds = "numbers"
        if column.kind != "numbers":
            holds = f"{len(set(column.values) - {None}):,} categories"
        blanks = int(column.blank.sum())
        self.statuses[column.name] = ColumnStatus(column.name, role, holds, column.unit, blanks)
        self.notes += column.notes
        if (code := screening.suspected_missing_code(column)) is not None:
            self.notes.append(
                f"{column.name!r} holds {code:g}, far from its other values. If that stands for "
                f"a blank, pass --missing={code:g}."
            )

    def _refuse(self, name: str, reason: str) -> None:
        self.statuses[name] = ColumnStatus(name, "left out", reason, self._table.columns[name].unit)

    def _leave_out_rows(self, leaving: Bools, reason: str) -> None:
        if rows := self._table.rows[leaving & self.kept].tolist():
            self.rows_left_out.append(RowsLeftOut(reason, tuple(rows)))
        self.kept &= ~leaving
        if self.kept.sum() < FEWEST_ROWS:
            cause = f" ({len(rows):,} left out: {reason})" if rows else ""
            in_doubt = not self.kept.any() or self._table.rows_left_out
            hint = " Is --header-row or --rows needed?" if in_doubt else ""
            raise ValueError(
                f"Too few rows: {self.kept.sum()} can be used{cause}, and at least {FEWEST_ROWS} "
                f"are needed.{hint}"
            )


def _check_values(column: TypedColumn, role: Role) -> None:
    if column.kind == "numbers":
        return
    labels = sorted(set(column.values) - {None})
    if role != "target" or len(labels) != 2:
        allowed = "numbers or two classes" if role == "target" else "numbers"
        raise ValueError(
            f"The {role} column {column.name!r} must hold {allowed}, but it holds "
            f"{len(labels):,} different labels: {first_few([repr(text) for text in labels], 4)}."
        )
