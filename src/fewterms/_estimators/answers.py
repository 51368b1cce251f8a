"""An estimator whose result is a `FittedModel`: its predictions, and what it can be asked."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, ndtri

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.settings import SettingError, check_number, must_be
from fewterms._common.wording import first_few
from fewterms._estimators.checks.inputs import (
    check_exposure,
    check_row_values,
    check_scored_rows,
    check_sigma,
    check_taken,
)
from fewterms._estimators.fitted import FittedFormula, check_is_fitted
from fewterms._expression.parsing import parse, suggestion
from fewterms._expression.reading import read_inputs
from fewterms._expression.tree import Tree
from fewterms._formula import Expression
from fewterms._model.answers import Curve, Estimate, derived
from fewterms._model.average import Average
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


def with_names(
    model: FittedFormula, candidate: Candidate, *, only_groups: bool = False
) -> Expression:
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


def class_trees(candidate: Candidate, *, short: bool) -> list[Tree]:
    model = candidate.model
    return (model.with_parameters(candidate.short_parameters) if short else model).class_trees(
        short=short
    )


def with_named_constants(candidate: Candidate, encoding: Encoding) -> Candidate:
    """With names for its constants that no column has."""
    form = candidate.model.form
    names = Expression._from_tree(form.tree, encoding, form.names)._constant_names
    return replace(candidate, model=replace(candidate.model, form=replace(form, names=names)))


def warn_of_undefined(values: Floats) -> None:
    if len(undefined := np.flatnonzero(~np.isfinite(values))):
        warnings.warn(
            f"The formula is undefined in {len(undefined):,} row(s) outside the training "
            f"range, first in row {undefined[0]}.",
            RuntimeWarning,
            stacklevel=3,
        )


class GivesAnswers(FittedFormula):
    """None of these needs the training rows, so a saved model gives the same."""

    n_features_in_: int
    _average: Average | None = None
    _classes: tuple[Any, ...] = ()  # by their numbers

    @property
    @abstractmethod
    def _chosen(self) -> Candidate: ...

    @property
    def family_(self) -> str:
        return self._chosen.model.likelihood.name

    @property
    def constants_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return constants_table(self._chosen.model)

    def predict(self, X: ArrayLike, exposure: ArrayLike | None = None) -> NDArray[Any]:
        """The formula's value for each row: NaN, with a warning, where it is undefined.

        For counts it is the rate, unless `exposure` gives each row's time or size.
        """
        table = self._read(X)
        values, sizes = self._formula.evaluate(table), self._exposure(exposure, len(table))
        warn_of_undefined(values)
        return values if sizes is None else values * sizes

    @property
    def predict_proba(self) -> Callable[[ArrayLike], Floats]:
        """For classes: a function of X that gives `[row, class]`, in the order of `classes_`."""
        if not self._classes:
            raise AttributeError("predict_proba is for a model that was fitted to classes.")
        return self._probabilities

    @property
    def classes_(self) -> NDArray[Any]:
        if not self._classes:
            raise AttributeError("classes_ is for a model that was fitted to classes.")
        return np.sort(np.array(self._classes))

    def predict_interval(
        self,
        X: ArrayLike,
        level: float = 0.9,
        sigma: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> tuple[Floats, Floats]:
        """The lower and upper ends of a band that holds a new measurement with this probability.

        `sigma` gives the new rows' error bars. Without it, they follow the training rows' trend.
        For counts, `exposure` gives their time or size, which is otherwise 1. For two classes the
        band is that of the second's probability, and for more, each end has a column for each.
        """
        table = self._read(X)
        check_number("level", level, above=0, most=0.999999)
        with np.errstate(all="ignore"):
            if len(self._classes) > 2:
                chances = self._probabilities(X).clip(0, np.nextafter(1, 0))
                half = ndtri((1 + level) / 2) * np.sqrt(self._log_variances(table)) / (1 - chances)
                return expit(logit(chances) - half), expit(logit(chances) + half)
            check_taken(self._chosen.model.likelihood, sigma=sigma)
            bars, sizes = check_sigma(sigma, len(table)), self._exposure(exposure, len(table))
            average = None if self._classes else self._average
            return self._with_errors.interval(table, level, bars, sizes, average)

    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> Floats:
        """`[row, time]`: the probability of no event up to each time. It needs `family="cox"`."""
        table = self._read(X)
        return self._chosen.model.survival(table, _checked_times(times), 0.0)

    def predict_survival_interval(
        self, X: ArrayLike, times: ArrayLike, level: float = 0.9
    ) -> tuple[Floats, Floats]:
        """The lower and upper ends of an interval for `predict_survival`."""
        check_number("level", level, above=0, most=0.999999)
        table, times, model = self._read(X), _checked_times(times), self._with_errors
        errors = model.quantile(level)
        return model.survival(table, times, errors), model.survival(table, times, -errors)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        censored: ArrayLike | None = None,
    ) -> float:
        """R squared; for counts the deviance explained, and for survival the concordance."""
        likelihood, predictions = self._chosen.model.likelihood, GivesAnswers.predict(self, X)
        return likelihood.score(
            predictions,
            check_scored_rows(
                likelihood, y, len(predictions), sample_weight, exposure, censored, self._classes
            ),
        )

    @property
    def _with_errors(self) -> FittedModel:
        if np.isnan((model := self._chosen.model).covariance_root).all() and model.form.count:
            raise ValueError(
                "This model was saved without its covariance. Fit it again to get intervals."
            )
        return model

    def _exposure(self, exposure: ArrayLike | None, rows: int) -> Floats | None:
        check_taken(self._chosen.model.likelihood, exposure=exposure)
        return check_exposure(exposure, rows)

    def _probabilities(self, X: ArrayLike) -> Floats:
        table = self._read(X)
        probabilities = np.column_stack(
            [each.evaluate(table) for each in self._class_formulas(short=False)]
        )
        warn_of_undefined(probabilities.sum(axis=1))
        return probabilities

    def _class_formulas(self, *, short: bool) -> tuple[Expression, ...]:
        """In the order of `classes_`."""
        trees = class_trees(self._chosen, short=short)
        return tuple(
            Expression._from_tree(trees[at], self.encoding_) for at in np.argsort(self._classes)
        )

    def _log_variances(self, table: Floats) -> Floats:
        model = self._with_errors
        return model.likelihood.log_variances(*model.linear(table))[:, np.argsort(self._classes)]

    def _outputs(self, *, short: bool = False) -> dict[Any, Expression]:
        if len(self._classes) <= 2:
            return super()._outputs(short=short)
        return dict(zip(self.classes_.tolist(), self._class_formulas(short=short), strict=True))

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
        rows = [(each.column, values[each.constant], *each[2:]) for each in model.spreads]
        columns = ["column", "mean", "spread", "p_value", "pooled", "relative"]
        return pd.DataFrame(rows, [each.constant for each in model.spreads], columns)

    def derive(self, quantity: str, level: float = 0.9) -> Estimate:
        """A formula in the constants, such as "log(2)/k" or "top[north]/top[south]".

        The result has a `value`, a `standard_error`, and an interval from `lower` to `upper`.
        """
        check_is_fitted(self)
        check_number("level", level, above=0, most=0.999999)
        model = self._with_errors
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
            curve = Curve(self._with_errors, case[:-1], place, low, high)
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


def _checked_times(times: ArrayLike) -> Floats:
    try:
        numbers = np.array(times, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 1 or not len(numbers) or not (numbers >= 0).all():
        raise must_be("times", "a list of times from 0 on", times)
    return numbers
