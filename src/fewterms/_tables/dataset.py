"""From a table to a model's inputs. Every column and every row is accounted for."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._common.wording import first_few
from fewterms._tables import roles
from fewterms._tables import target as targets
from fewterms._tables.columns import (
    ColumnReader,
    TypedColumn,
    as_days,
    cell_texts,
    check_calculated,
    uncalculated,
)
from fewterms._tables.names import Choices, Spellings, TableLegend, find_name, find_names
from fewterms._tables.roles import ColumnStatus, Role, UnreadCell, unread_cells
from fewterms._tables.table import BROKEN, SECOND_TABLE, RowsLeftOut, Table

FEWEST_ROWS = 3
_LARGE_SHARE = 0.1  # Of the rows.
_AS_BARS = "its error bars (standard deviations)"
_OF_LABELS = ("groups", "curves", "strata")
_KEEPS = "; --include keeps it"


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

    carried: dict[str, Floats] = field(default_factory=dict)  # By the names in `Choices.carried`.
    strata: NDArray[Any] | None = None

    def take(self, rows: Ints) -> "Dataset":
        names = ("y", "sigma", "groups", "rows", "exposure", "censored", "strata")
        taken = {name: vars(self)[name][rows] for name in names if vars(self)[name] is not None}
        carried = {name: values[rows] for name, values in self.carried.items()}
        return replace(self, X=self.X.iloc[rows].reset_index(drop=True), carried=carried, **taken)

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
    return _Builder(table, choices).build()


class _Builder:
    """Hands out the columns' roles, and keeps the account while it does."""

    def __init__(self, table: Table, choices: Choices) -> None:
        self._table, self._choices, self._reader = table, choices, ColumnReader(table)
        self._categorical = set(find_names(choices.categorical, table.columns))
        self.kept = np.ones(len(table.rows), dtype=np.bool_)
        self.statuses: dict[str, ColumnStatus] = {}
        self.rows_left_out: list[RowsLeftOut] = []
        self.unread_cells: list[UnreadCell] = []
        self.notes = list(table.notes)
        self._telling: list[str] = []  # Columns whose absence may change the result.
        self._stranded: list[TypedColumn] = []  # Their values are all in rows that are left out.

    def build(self) -> Dataset:
        table, choices, target = self._table, self._choices, self._take_target()
        sigma = self._take(choices.sigma, "error bars")
        groups = self._take(choices.groups, "groups")
        curves = self._take(choices.each, "curves")
        strata = self._take(choices.strata, "strata")
        exposure = self._take(choices.exposure, "exposure")
        event = self._take(choices.event, "event")
        carried = {name: self._take(name, "carried") for name in choices.carried}
        groups = groups or self._take(self._repeated_subjects(), "groups")
        inputs = self._take_inputs(groups) if choices.has_inputs else []
        X = pd.DataFrame(
            {column.name: column.for_a_frame for column in inputs}, self.kept.nonzero()[0]
        )
        if curves is not None:  # A curve keeps its label, though all of its rows are left out.
            X[curves.name] = pd.Categorical(
                curves.values[self.kept], pd.unique(curves.values[~curves.blank])
            )
        if choices.complete_rows:
            incomplete = X.isna().any(axis=1).reindex(range(len(self.kept)), fill_value=False)
            self._leave_out_rows(incomplete.to_numpy(), "a blank, with --complete-rows")
        # One observation for each of the target's cells: with replicates, several in a row.
        measured = ~target.column.blank.reshape(-1, len(table.rows)) & self.kept
        rows, replicates = np.nonzero(measured.T)
        cells, name = replicates * len(table.rows) + rows, target.column.name
        bars = None if sigma is None else sigma.values[rows]
        if target.bars is not None:
            why_not = _why_not_own_bars(target.bars[cells], table.rows[rows], choices)
            use = f"not used, since {why_not}" if why_not else _AS_BARS
            self.notes.append(f"The numbers after ± in {name!r} are {use}.")
            bars = bars if why_not else target.bars[cells]
        censored = np.zeros(len(rows), np.int64) if target.sides is None else target.sides[cells]
        if event is not None:
            happened, note = targets.read_events(event, rows, choices.event_label)
            censored[~happened] = 1
            self.notes.append(note)
        return Dataset(
            target=name,
            X=X.loc[rows].reset_index(drop=True),
            y=target.column.values[cells],
            sigma=bars,
            groups=None if groups is None else pd.factorize(groups.values[rows])[0],
            rows=table.rows[rows],
            cells={c.name: table.address(c.name, c.factor) for c in [*inputs, curves] if c},
            columns=tuple(self.statuses[name] for name in table.columns if name in self.statuses),
            rows_left_out=(*table.rows_left_out, *self.rows_left_out),
            unread_cells=tuple(self.unread_cells),
            notes=(*self._what_may_matter(), *self.notes),
            exposure=None if exposure is None else exposure.values[rows],
            strata=None if strata is None else strata.values[rows],
            censored=censored if censored.any() else None,
            carried={name: column.values[rows] for name, column in carried.items() if column},
            spellings={column.name: column.spellings for column in inputs if column.spellings},
        )

    def _take_target(self) -> targets.TargetCells:
        """The target's cells, one replicate after another if it has several columns."""
        name, columns = targets.find_target(self._table, self._choices.target, self._reader)
        raw = targets.joined(name, columns)
        if self._categorical & {column.name for column in columns}:
            target = targets.TargetCells(self._reader.as_labels(raw))
        else:
            target = targets.read_target(self._reader, raw, limits=self._choices.limits)
        height = len(self._table.rows)
        self.unread_cells += [
            UnreadCell(int(self._table.rows[at % height]), columns[at // height].name, text)
            for at, text in target.column.unread.items()
        ]
        check_calculated(target.column)
        self._target = targets.first_of_each_row(target.column, height)
        self._require(self._target, "target")
        status = self.statuses.pop(name)
        self.statuses |= {column.name: status._replace(name=column.name) for column in columns}
        if len(columns) > 1:
            listed = first_few([repr(column.name) for column in columns])
            self.notes.append(
                f"{listed} are taken as replicates of {name!r}, each a row of its own."
            )
        return target

    def _take(self, wanted: str | None, role: Role) -> TypedColumn | None:
        """Read a column that every row must have a value in."""
        if not wanted:
            return None
        name = find_name(wanted, self._table.columns)
        if name in self.statuses:
            earlier = self.statuses[name].role
            raise ValueError(f"Column {name!r} cannot be both the {earlier} and the {role}.")
        column = self._read(name, as_labels=role in _OF_LABELS)
        check_calculated(column)
        if role == "error bars" and column.unit and column.kind == "numbers":
            raw = self._table.columns[name]
            column = self._reader.as_numbers(raw, self._target.unit, differences=True)
        self._require(column, role)
        return column

    def _repeated_subjects(self) -> str | None:
        """The column that plainly identifies subjects with several rows, unless it has a use."""
        names, choices = self._table.columns, self._choices
        taken = find_names(
            (*choices.only, *choices.include, *choices.categorical, *choices.ignore), names
        )
        for name, raw in names.items() if choices.finds_groups else ():
            if name not in taken and name not in self.statuses and roles.may_identify(name):
                found = self._reader.as_found(raw)
                if not found.blank[self.kept].any() and (
                    note := roles.repeated_identifier(found, raw, self.kept)
                ):
                    self.notes.append(note)
                    return name
        return None

    def _take_inputs(self, groups: TypedColumn | None) -> list[TypedColumn]:
        names, choices = self._table.columns, self._choices
        only, ignore = (set(find_names(given, names)) for given in (choices.only, choices.ignore))
        asked_for = only | set(find_names(choices.include, names))
        columns = []
        for name in [name for name in names if name not in self.statuses]:
            if name in ignore:
                self._refuse(name, "named in --ignore")
            elif only and name not in asked_for:
                self._refuse(name, choices.why_not_only)
            elif column := self._screened(name, groups, asked_for=name in asked_for):
                columns.append(column)
        dated = [
            each.name for each in self.statuses.values() if each.reason.startswith(roles.DATES)
        ]
        if not columns and len(dated) == 1:  # With nothing else to go by, time is what is meant.
            self._telling.remove(dated[0])
            columns = list(filter(None, [self._screened(dated[0], groups, asked_for=True)]))
        stranded = [repr(each.name) for each in self._stranded]
        if len(stranded) > len(columns) and any(c.kind == "numbers" for c in self._stranded):
            raise ValueError(
                f"{first_few(stranded, 4)}: values only in rows that have no {self._target.name!r}"
                ". If each record has one such row, name the column that identifies records with "
                "--groups; or else leave them out with --ignore."
            )
        columns = self._without_copies(columns, asked_for)
        if not columns:
            out = [
                f"{s.name!r} ({s.reason})" for s in self.statuses.values() if s.role == "left out"
            ]
            detail = f"Left out: {first_few(out, 4)}." if out else "Is --separator needed?"
            if any(s.reason.startswith(roles.DATES) for s in self.statuses.values()):
                detail += " To model time, name one of them with --include."
            raise ValueError(f"There is no column to explain the target with. {detail}")
        for column in columns:
            self._accept(column, "input")
        return columns

    def _what_may_matter(self) -> Iterator[str]:
        """On what was left out unasked and could change the result. The summary opens with it."""
        table, out = self._table, np.flatnonzero(~self.kept)
        if listed := [f"{name!r} ({self.statuses[name].reason})" for name in self._telling]:
            yield f"Left out, though it may matter: {first_few(listed, 6)}."
        # A row with next to nothing in it, such as a reading that was never taken, is no loss.
        filled = sum(cell_texts(raw.take(out)) != "" for raw in table.columns.values())
        idle = set(table.rows[out[filled * 3 < len(table.columns)]].tolist())
        unread = [each for each in table.rows_left_out if each.reason in (SECOND_TABLE, *BROKEN)]
        lost = {each.reason: len(set(each.rows) - idle) for each in unread + self.rows_left_out}
        count = sum(lost.values())
        if count > _LARGE_SHARE * (total := self.kept.sum() + count):
            why = "; ".join(f"{rows:,}: {reason}" for reason, rows in lost.items() if rows)
            yield f"{count:,} of {total:,} rows were left out ({why})."

    def _require(self, column: TypedColumn, role: Role) -> None:
        if role not in (*_OF_LABELS, "event") and not (role == "target" and self._choices.classes):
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

    def _screened(
        self, name: str, groups: TypedColumn | None, *, asked_for: bool
    ) -> TypedColumn | None:
        column, raw = self._read(name, is_input=True), self._table.columns[name]
        column = as_days(column) if asked_for and column.kind == "dates" else column
        is_stranded = (blank := column.blank)[self.kept].all() and not blank.all()
        if is_stranded and groups and (shared := _shared_in_groups(column, groups)):
            column, is_stranded = shared, False
        is_uncalculated, target = column.is_uncalculated, self._target.name
        column = replace(column, values=column.values[self.kept], unread={})
        if is_uncalculated:
            self._refuse(name, "formulas that were never calculated")
            self.notes.append(uncalculated(name))
        elif not asked_for and targets.measures_target(self._table, name, target):
            self._refuse(name, f"under the target's own heading{_KEEPS}")
        elif is_stranded:
            self._refuse(name, "values only in rows that are left out", may_matter=True)
            self._stranded.append(column)
        elif reason := roles.why_unusable(column):
            self._refuse(name, reason, may_matter=reason not in roles.HARMLESS)
        elif not asked_for and (reason := roles.why_unsuitable(column, target, raw)):
            may_matter = self._tracks(column) if reason == roles.IDENTIFIER else not raw.unnamed
            self._refuse(name, reason + _KEEPS, may_matter=may_matter)
        else:
            return column
        return None

    def _numeric_target(self) -> Floats | None:
        y = self._target.values[self.kept]
        if y.dtype != object:
            return y
        return (y == y[0]).astype(np.float64) if len(set(y)) <= 2 else None

    def _tracks(self, column: TypedColumn) -> bool:
        y = self._numeric_target()
        return y is not None and roles.tracks(column, y, len(self._table.columns))

    def _without_copies(self, columns: list[TypedColumn], asked_for: set[str]) -> list[TypedColumn]:
        """If nothing else is related to the target, even a copy may simply be the answer."""
        if (y := self._numeric_target()) is None:
            return columns
        alike = {c.name: how for c in columns if (how := roles.likeness(c, y))}
        others_track = alike and any(self._tracks(c) for c in columns if c.name not in alike)
        for name, how in alike.items():
            if how == "copy" and others_track and name not in asked_for:
                self._refuse(name, f"a probable copy of the target{_KEEPS}", may_matter=True)
            else:
                self.notes.append(
                    f"{name!r} is a straight line in the target, to the digits written. If it was "
                    "calculated from the target, leave it out with --ignore."
                )
        return [column for column in columns if column.name not in self.statuses]

    def _accept(self, column: TypedColumn, role: Role) -> None:
        holds = "dates" if column.origin else "numbers"
        if column.kind != "numbers":
            holds = f"{len(set(column.values) - {None}):,} categories"
        blanks = int(column.blank.sum())
        self.statuses[column.name] = ColumnStatus(column.name, role, holds, column.unit, blanks)
        self.notes += column.notes
        if (code := roles.suspected_missing_code(column)) is not None:
            self.notes.append(
                f"{column.name!r} holds {code:g}, far from its other values. If that stands for "
                f"a blank, pass --missing={code:g}."
            )

    def _refuse(self, name: str, reason: str, *, may_matter: bool = False) -> None:
        self._telling += [name] * may_matter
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


def _shared_in_groups(column: TypedColumn, groups: TypedColumn) -> TypedColumn | None:
    """A record's baseline row holds what its visits share, as in REDCap's exports."""
    by_group = pd.Series(column.values).groupby(groups.values)
    if by_group.nunique().max() != 1:
        return None
    blank = np.nan if column.kind == "numbers" else None
    values = by_group.transform("first").to_numpy(column.values.dtype, na_value=blank)
    note = f"{column.name!r} is taken from another row of the same {groups.name!r}."
    return replace(column, values=values, notes=(*column.notes, note))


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


def _why_not_own_bars(bars: Floats, rows: Ints, choices: Choices) -> str | None:
    if choices.sigma:
        return "--sigma names others"
    if not choices.takes_error_bars:
        return "this method takes no error bars"
    if lacking := rows[~(bars > 0)].tolist():
        return f"some rows have none above zero: {first_few(lacking)}"
    return None
