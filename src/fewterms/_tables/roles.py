"""Handing out the columns' roles, with a reason for every column and row that is left out."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewterms._common.arrays import Bools, Ints
from fewterms._common.wording import first_few
from fewterms._tables import screening
from fewterms._tables.choices import Choices
from fewterms._tables.columns import ColumnReader, TypedColumn, check_calculated, uncalculated
from fewterms._tables.names import find_name, find_names
from fewterms._tables.replicates import find_target, first_of_each_row, joined, measures_target
from fewterms._tables.table import RowsLeftOut, Table
from fewterms._tables.target import TargetCells, read_target

Role = Literal["target", "input", "error bars", "groups", "exposure", "event", "left out"]

FEWEST_ROWS = 3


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

    def __init__(self, table: Table, choices: Choices) -> None:
        self._table = table
        self._choices = choices
        self._reader = ColumnReader(table)
        self._categorical = set(find_names(choices.categorical, table.columns))
        self.kept = np.ones(len(table.rows), dtype=np.bool_)
        self.statuses: dict[str, ColumnStatus] = {}
        self.rows_left_out = list(table.rows_left_out)
        self.unread_cells: list[UnreadCell] = []
        self.notes = list(table.notes)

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
        return column

    def take_inputs(self) -> list[TypedColumn]:
        target = self._target
        names, choices = self._table.columns, self._choices
        only, ignore = (set(find_names(given, names)) for given in (choices.only, choices.ignore))
        asked_for = only | set(find_names(choices.include, names))
        columns = []
        for name in [name for name in names if name not in self.statuses]:
            if not (choices.groups or name in asked_for) and screening.may_identify(name):
                found = self._reader.as_found(names[name])
                self.notes += filter(None, [screening.repeated_identifier(found, self.kept)])
            if name in ignore:
                self._refuse(name, "named in --ignore")
            elif only and name not in asked_for:
                self._refuse(name, choices.why_not_only)
            elif column := self._screened(name, target.name, asked_for=name in asked_for):
                columns.append(column)
        columns = self._without_copies(columns, target.values[self.kept], asked_for)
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

    def _read(self, name: str, *, as_labels: bool = False) -> TypedColumn:
        raw, as_labels = self._table.columns[name], as_labels or name in self._categorical
        column = self._reader.as_labels(raw) if as_labels else self._reader.as_found(raw)
        if not column.is_uncalculated:
            self.unread_cells += unread_cells(column, self._table.rows)
        return column

    def _screened(self, name: str, target: str, *, asked_for: bool) -> TypedColumn | None:
        column = self._read(name)
        if column.is_uncalculated:
            self._refuse(name, "formulas that were never calculated")
            self.notes.append(uncalculated(name))
            return None
        if not asked_for and measures_target(self._table, name, target):
            self._refuse(name, "under the target's own heading; --include keeps it")
            return None
        column = replace(column, values=column.values[self.kept], unread={})
        raw = self._table.columns[name]
        if reason := screening.why_unusable(column):
            self._refuse(name, reason)
        elif not asked_for and (reason := screening.why_unsuitable(column, target, raw)):
            self._refuse(name, f"{reason}; --include keeps it")
        return None if reason else column

    def _without_copies(
        self, columns: list[TypedColumn], y: NDArray[Any], asked_for: set[str]
    ) -> list[TypedColumn]:
        if y.dtype == object and len(set(y)) > 2:
            return columns
        target = (y == y[0]).astype(np.float64) if y.dtype == object else y
        copies, others_track = screening.copies_of_target(columns, target)
        for name in copies:
            if others_track and name not in asked_for:
                self._refuse(name, "a probable copy of the target; --include keeps it")
            else:
                self.notes.append(
                    f"{name!r} is a probable copy of the target: one is a straight line in the "
                    "other. If it was calculated from the target, leave it out with --ignore."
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
