"""A formula that was fitted to many curves, each by itself: their table, and their predictions."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._columns.encoding import Column, label_text
from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import SettingError
from fewterms._estimators.answers import parse_quantity
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.checks.inputs import check_named_columns
from fewterms._estimators.fitted import STOPS, check_is_fitted
from fewterms._expression.parsing import suggestion
from fewterms._formula import Expression
from fewterms._model.answers import Estimate, derived
from fewterms._model.candidate import OK, STATUSES, Candidate, FittedCurve, Note, Weight
from fewterms._model.fitted import FittedModel
from fewterms._model.form import Form
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.profiles import LEVELS

_ENDS = ("", "_lower", "_upper")


@dataclass(frozen=True, eq=False)
class Plate:
    """The curves, and the column whose labels tell them apart. No formula reads that column."""

    column: str
    position: int  # among the table's columns
    labels: tuple[Any, ...]
    curves: tuple[FittedCurve, ...]
    form: Form  # as it was given
    likelihood: Likelihood

    @cached_property
    def as_column(self) -> Column:
        return Column(self.column, tuple(map(label_text, self.labels)), has_reference=False)

    def numbers(self, labels: ArrayLike) -> Ints:
        """Of the curves that these labels name, though they were padded or retyped; else -1."""
        codes, found = pd.factorize(np.asarray(labels, object))
        known = self._numbers
        texts = (t if t in known else self.as_column.level_of(t) for t in map(label_text, found))
        return np.array([*(known.get(text, -1) for text in texts), -1])[codes]

    @cached_property
    def _numbers(self) -> dict[str | None, int]:
        return {text: number for number, text in enumerate(self.as_column.levels)}

    def table(self, level: float) -> pd.DataFrame:
        """A curve that is not told from a flat one has no constants, unless it is a line."""
        names, is_linear = self.form.parameter_names, self.form.is_linear(self.likelihood)
        figures = np.full((len(self.curves), len(names), len(_ENDS)), np.nan)
        for own, each in zip(figures, self.candidates, strict=True):
            if each is not None and (each.is_found or is_linear):
                own.T[:] = [each.model.form.parameters, *each.model.parameter_intervals(level)]
        statistics = [
            {} if each is None else each.statistics | {"noise": each.noise}
            for each in self.candidates
        ]
        facts = pd.DataFrame(statistics).reindex(columns=["r_squared", "noise"])
        facts = facts.dropna(axis=1, how="all").assign(rows=[each.rows for each in self.curves])
        parts = [
            pd.DataFrame({"status": [each.status for each in self.curves]}),
            pd.DataFrame(
                figures.reshape(len(figures), -1), columns=[n + end for n in names for end in _ENDS]
            ),
            facts.drop(columns=list(names), errors="ignore"),
        ]
        return pd.concat(parts, axis=1).set_axis(self.index)

    @property
    def candidates(self) -> list[Candidate | None]:
        return [each.candidate for each in self.curves]

    @property
    def index(self) -> pd.Index:
        return pd.Index(self.labels, name=self.column)


class FittedFormulas(CandidateEstimator):
    """The user's own formulas, once fitted. With `each`, every row goes to its own curve."""

    _plate: Plate | None = None
    _ignored_column: str | None = None  # one curve also takes the table that had them all

    @property
    def curves_(self) -> pd.DataFrame:
        if self._plate is None:
            raise AttributeError("curves_ is for a model that was fitted with each.")
        return self._table

    def curve(self, label: Any) -> Self:
        """One of the curves of `each`, as a model of its own."""
        check_is_fitted(self)
        if (plate := self._plate) is None:
            raise SettingError("Only a model that was fitted with {each} has curves.")
        if (number := plate.numbers([label])[0]) < 0:
            hint = suggestion(str(label), plate.as_column.levels)
            raise ValueError(f"No curve has {label!r} as its {plate.column}.{hint}")
        status, _, ranges, candidate = plate.curves[number]
        if candidate is None:
            raise ValueError(f"The curve {label!r} has no constants: {status}.")
        one, names = copy(self), [column.name for column in self.encoding_.columns]
        vars(one).update(_plate=None, each=None, max_time=None, stopped_=None)
        one.n_features_in_, (one.data_min_, one.data_max_) = len(names), ranges
        one.feature_names_in_, one._ignored_column = np.array(names, object), plate.column
        note = Note("status", Weight.WARNING, f"The status of this curve is {status!r}.")
        one._keep([candidate if status == OK else candidate.noted(note)])
        return one.choose(0)

    def derive(self, quantity: str, level: float = 0.9) -> Any:
        """A formula in the constants, such as "log(2)/k" or "top[north]/top[south]".

        The result has a `value`, a `standard_error`, and an interval from `lower` to `upper`. With
        `each`, it is a table with a row for each curve.
        """
        if (plate := self._plate) is None:
            return super().derive(quantity, level)
        tree, blank = parse_quantity(quantity, plate.form.parameter_names, level), [np.nan] * 4
        rows = [
            derived(c.model, tree, level) if c and c.is_found else blank for c in plate.candidates
        ]
        return pd.DataFrame(list(map(list, rows)), plate.index, list(Estimate._fields))

    def _keep_plate(self, plate: Plate) -> Self:
        self._plate, self._table = plate, plate.table(LEVELS[0])
        named = Expression._from_tree(plate.form.tree, self.encoding_, plate.form.names)._named
        self.expression_ = self.short_expression_ = Expression._of(replace(named, free=True))
        self.formula_ = str(self.expression_)
        self.found_ = any(each and each.is_found for each in plate.candidates)
        return self

    @property
    def notes_(self) -> tuple[str, ...]:
        if self._plate is None:
            return super().notes_
        counts = self._table["status"].value_counts()
        verdict = (
            [] if self.found_ else ["Nothing reliable found: no curve differs from a constant."]
        )
        stop = [STOPS[self.stopped_]] if self.stopped_ else []
        statuses = (
            f"{counts[status]:,} of {counts.sum():,} curves: {status}. {meaning}"
            for status, meaning in STATUSES.items()
            if status in counts
        )
        return (*verdict, *stop, *statuses)

    @property
    def _chosen(self) -> Candidate:
        if self._plate is not None:
            raise AskOneCurve(
                "The curves of each have no common answer. See curves_, or ask curve(label)."
            )
        return super()._chosen

    @property
    def _likelihood(self) -> Likelihood:
        return super()._likelihood if self._plate is None else self._plate.likelihood

    @property
    def _shown_formula(self) -> Expression:
        return super()._shown_formula if self._plate is None else self.expression_

    @property
    def _columns(self) -> tuple[Column, ...]:
        columns = self.encoding_.columns
        if (plate := self._plate) is None:
            return columns
        return (*columns[: plate.position], plate.as_column, *columns[plate.position :])

    @property
    def _label_columns(self) -> list[str]:
        return [] if self._plate is None else [self._plate.column]

    def _read_columns(self) -> Ints:
        return (
            super()._read_columns() if self._plate is None else self._plate.form.tree.used_columns
        )

    def _read(self, X: ArrayLike) -> Floats:
        """With `each`, a last column holds the number of each row's curve, or -1."""
        if (plate := self._plate) is None:
            is_whole = isinstance(X, pd.DataFrame) and self._ignored_column in X
            return super()._read(
                cast(pd.DataFrame, X).drop(columns=self._ignored_column) if is_whole else X
            )
        frame = check_named_columns(X, [column.name for column in self._columns])
        needed = np.isin(np.arange(len(self.encoding_.names)), self._read_columns())
        rows = self.encoding_.encode(frame.drop(columns=plate.column), needed)
        numbers = plate.numbers(frame[plate.column])
        has_none = np.array([*(each is None for each in plate.candidates), True])[numbers]
        return np.c_[rows, np.where(has_none, -1, numbers)]

    def _by_model(self, table: Floats) -> Iterator[tuple[FittedModel, Ints | slice]]:
        if self._plate is None:
            yield from super()._by_model(table)
            return
        order = np.argsort(table[:, -1], kind="stable")
        for rows in np.split(order, 1 + np.flatnonzero(np.diff(table[order, -1]))):
            if (number := int(table[rows[0], -1])) >= 0:
                yield cast(Candidate, self._plate.curves[number].candidate).model, rows

    def _evaluated(self, table: Floats) -> Floats:
        if self._plate is None:
            return super()._evaluated(table)
        values = np.full((1, len(table)), np.nan)
        for model, rows in self._by_model(table):
            values[0, rows] = model.predict(table[rows])
        return values


class AskOneCurve(AttributeError, ValueError):
    """Both, so that `hasattr` is false and the command line prints it as a mistake."""
