"""What a fitted formula can be asked: about its constants, and for the value behind a signal."""

import warnings
from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._common.arrays import Floats
from fewterms._common.settings import SettingError, check_number, must_be
from fewterms._common.wording import first_few
from fewterms._estimators.checks.inputs import check_row_values, check_sigma
from fewterms._estimators.fitted import FittedFormula, check_is_fitted
from fewterms._expression.parsing import parse, suggestion
from fewterms._expression.reading import read_inputs
from fewterms._formula import Expression
from fewterms._model.answers import Curve, Estimate, derived
from fewterms._model.candidate import Candidate
from fewterms._model.fitted import FittedModel
from fewterms._model.groups.layout import member_name


def constants_table(model: FittedModel, level: float = 0.9) -> pd.DataFrame:
    lower, upper = model.parameter_intervals(level)
    errors = np.where(model.flat_directions.any(axis=1), np.inf, model.standard_errors)
    columns = model.form.parameters, errors, lower, upper
    table = dict(zip(Estimate._fields, columns, strict=True))
    units = {} if model.units is None else {"unit": list(model.units)}
    return pd.DataFrame({**table, **units}, index=list(model.form.parameter_names))


def with_names(model: Any, candidate: Candidate, *, only_groups: bool = False) -> Expression:
    """The formula with its constants by name, and with `top[Subject]` not written out."""
    fitted = candidate.model
    form = fitted.form if fitted.groups is None else fitted.groups.form
    by = {each.constant: member_name(each.constant, each.column) for each in fitted.spreads}
    if only_groups:
        short = zip(fitted.form.parameter_names, candidate.short_parameters, strict=True)
        form = form.holding({name: value for name, value in short if name not in by})
    names = [by.get(name, name) for name in form.names or ()]
    formula = Expression._from_tree(form.mean_tree(fitted.likelihood), model.encoding_, names)
    return Expression._of(replace(formula._named, free=True))


class GivesAnswers(FittedFormula):
    """None of these needs the training rows, so a saved model gives the same."""

    @property
    @abstractmethod
    def _chosen(self) -> Candidate: ...

    @property
    def _shown_formula(self) -> Expression:
        if not self._chosen.model.spreads:
            return self._short_formula
        return with_names(self, self._chosen, only_groups=True)

    @property
    def covariance_(self) -> pd.DataFrame:
        """Of the constants, given that the formula is right."""
        check_is_fitted(self)
        model = self._chosen.model
        names, root = list(model.form.parameter_names), model.covariance_root
        covariance, is_arbitrary = root @ root.T, model.flat_directions.any(axis=1)
        covariance[is_arbitrary], covariance[:, is_arbitrary] = np.nan, np.nan
        covariance[is_arbitrary, is_arbitrary] = np.inf
        return pd.DataFrame(covariance, index=names, columns=names)

    @property
    def groups_(self) -> pd.DataFrame:
        """A row for each constant that differs between groups."""
        check_is_fitted(self)
        model = self._chosen.model
        values = dict(zip(model.form.parameter_names, model.form.parameters, strict=True))
        rows = [
            (each.column, values[each.constant], each.deviation, each.p_value, each.is_pooled)
            for each in model.spreads
        ]
        columns = ["column", "mean", "spread", "p_value", "pooled"]
        return pd.DataFrame(rows, [each.constant for each in model.spreads], columns)

    def derive(self, quantity: str, level: float = 0.9) -> Estimate:
        """A formula in the constants, such as "log(2)/k" or "top[north]/top[south]".

        The result has a `value`, a `standard_error`, and an interval from `lower` to `upper`.
        """
        check_is_fitted(self)
        check_number("level", level, above=0, most=0.999999)
        model = self._chosen.model
        names = model.form.parameter_names
        tree, _, unknown = parse(quantity, names)
        for name in unknown[:1]:
            known = f" They are {first_few(names, 20)}." if names else ""
            raise ValueError(
                f"In {quantity!r}, {name!r} is none of the formula's constants."
                + (suggestion(name, names) or known)
            )
        estimate = derived(model, tree, level)
        if not np.isfinite(estimate.value):
            raise ValueError(f"{quantity!r} is undefined at the fitted constants.")
        return estimate

    def invert(
        self,
        y: ArrayLike,
        level: float = 0.9,
        *,
        X: Any = None,
        column: str | None = None,
        sigma: ArrayLike | None = None,
        within: tuple[float, float] | None = None,
    ) -> pd.DataFrame:
        """For each measured signal in `y`, the `value` of a column, with `lower` and `upper`.

        `X` holds the formula's other columns, if it has any; the one that it lacks, or `column`,
        is solved for. `sigma` gives the signals' error bars. The value is sought in the training
        range, or `within` two ends. A signal that the curve does not reach there gets NaN, with a
        warning, and a curve that turns there is an error.
        """
        table, reasons = self._inverted(y, level, X, column, sigma, within)
        if failed := np.flatnonzero(reasons != "").tolist():
            message = f"{len(failed):,} signal(s) have no value. In row {failed[0]}, "
            warnings.warn(f"{message}{reasons[failed[0]]}.", RuntimeWarning, stacklevel=2)
        return table

    @np.errstate(all="ignore")
    def _inverted(
        self,
        y: ArrayLike,
        level: float,
        X: Any,
        column: str | None,
        sigma: ArrayLike | None,
        within: tuple[float, float] | None,
    ) -> tuple[pd.DataFrame, np.ndarray]:
        """The table, and for each signal without a value the reason."""
        check_is_fitted(self)
        check_number("level", level, above=0, most=0.999999)
        if np.ndim(y) > 1:
            raise ValueError(f"y must be one signal or a list of them, not of shape {np.shape(y)}.")
        signals = check_row_values(y, np.size(y), "y")
        name = self._unknown_column(column, () if X is None else _labels(X))
        place, bars = self.encoding_.names.index(name), check_sigma(sigma, len(signals))
        low, high = _ends(within) or (self.data_min_[place], self.data_max_[place])
        rows = self._other_columns(X, name, len(signals))
        cases = np.column_stack([rows, np.zeros(len(rows)) if bars is None else bars])
        results, reasons = np.full((3, len(signals)), np.nan), np.full(len(signals), "", object)
        for case, members in zip(*_grouped(cases), strict=True):
            curve = Curve(self._chosen.model, case[:-1], place, low, high)
            _check_monotone(curve, name)
            values = curve.solve(signals[members])
            found, missed = members[~np.isnan(values)], members[np.isnan(values)]
            values = values[~np.isnan(values)]
            results[:, found] = values, *curve.ends(signals[found], values, level, case[-1] or None)
            reasons[missed] = (
                f"the signal is outside the curve's range, {curve.values.min():.4g} to "
                f"{curve.values.max():.4g} for {name} from {low:.4g} to {high:.4g}"
            )
        index = y.index if isinstance(y, pd.Series) else None
        return pd.DataFrame(results.T, index, ["value", "lower", "upper"]), reasons

    def _unknown_column(self, column: str | None, given: Collection[str]) -> str:
        inputs = self._formula._named.inputs.values()
        numeric = [source.name for source in inputs if source.level is None]
        if not numeric:
            raise ValueError("The formula uses no column of numbers, so it cannot be inverted.")
        lacking = [name for name in numeric if name not in given or len(numeric) == 1]
        if column is None and len(lacking) != 1:
            raise SettingError(
                "The formula uses {}. Name the one to solve for with {column}, and give the "
                "values of the others.",
                first_few(numeric),
            )
        if column is not None and column not in numeric:
            raise must_be("column", f"one of the formula's columns, {first_few(numeric)}", column)
        return column or lacking[0]

    def _other_columns(self, X: Any, unknown: str, count: int) -> Floats:
        """Encoded, with zeros in the unknown column and in those that the formula does not use."""
        named, rows = self._formula._named, np.zeros((count, len(self.encoding_.names)))
        others = {source.column.name for source in named.inputs.values()} - {unknown}
        if lacking := sorted(others - set(() if X is None else _labels(X))):
            raise ValueError(f"To solve for {unknown}, X must give {first_few(lacking)}.")
        if others:
            given = read_inputs(named, {name: X[name] for name in others} | {unknown: 0.0})
            if len(given) not in (1, count):
                raise ValueError(f"y has {count:,} values, but X has {len(given):,} rows.")
            for row in np.flatnonzero(~np.isfinite(given).all(axis=1))[:1]:
                raise ValueError(f"X has a missing or infinite value in row {row}.")
            rows[:, list(named.inputs)] = given
        return rows


def _labels(X: Any) -> tuple[str, ...]:
    if not isinstance(X, pd.DataFrame | Mapping):
        raise TypeError("X must be a DataFrame or a dict, so that its columns have names.")
    return tuple(X)


def _ends(within: Any) -> tuple[float, float] | None:
    if within is None:
        return None
    ends = check_row_values(within, np.size(within), "within")
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise must_be("within", "a lower and a higher end", within)
    return ends[0], ends[1]


def _grouped(cases: Floats) -> tuple[Floats, list[np.ndarray]]:
    """The distinct rows, and where each stands."""
    distinct, kinds, counts = np.unique(cases, axis=0, return_inverse=True, return_counts=True)
    return distinct, np.split(np.argsort(kinds, kind="stable"), counts.cumsum())[:-1]


def _check_monotone(curve: Curve, name: str) -> None:
    if not np.isfinite(curve.values).all():
        where = curve.grid[np.isfinite(curve.values).argmin()]
        template = "The curve is undefined at {} = {:.4g}. Keep to one side of that with {within}."
        raise SettingError(template, name, where)
    if not curve.direction:
        raise ValueError(f"The curve is flat in {name}, so a signal says nothing about it.")
    if curve.turn is not None:
        raise SettingError(
            "The curve is not monotone: it turns near {} = {:.4g}, so one signal may stand for two "
            "values. Keep to one side of that with {within}.",
            name,
            curve.turn,
        )
