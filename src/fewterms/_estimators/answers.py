"""An estimator whose result is a `FittedModel`: its predictions, and what it can be asked."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, ndtri

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.settings import SettingError, check_choice, check_number, must_be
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
from fewterms._model.answers import Curve, DetectionLimits, Estimate, derived, detection_limits
from fewterms._model.average import Average
from fewterms._model.candidate import Candidate
from fewterms._model.contrasts import Contrast, column_contrasts
from fewterms._model.fitted import FittedModel
from fewterms._model.groups.layout import member_name
from fewterms._model.likelihoods.likelihood import Likelihood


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

    def named(model: FittedModel) -> FittedModel:
        names = Expression._from_tree(model.form.tree, encoding, model.form.names)._constant_names
        return replace(model, form=replace(model.form, names=names))

    return replace(
        candidate,
        model=named(candidate.model),
        estimates=candidate.estimates and named(candidate.estimates),
    )


def warn_of_undefined(values: Floats) -> None:
    if len(undefined := np.flatnonzero(~np.isfinite(values))):
        warnings.warn(
            f"The formula is undefined in {len(undefined):,} row(s) outside the training "
            f"range, first in row {undefined[0]}.",
            RuntimeWarning,
            stacklevel=3,
        )


def _joined_bands(draws: Floats, level: float) -> tuple[Floats, Floats]:
    """From `[draw, end, ...]`: the spread of the bands' middles adds to their own widths."""
    (lower, upper), middles = draws.mean(axis=0), draws.mean(axis=1)
    if len(draws) == 1:
        return lower, upper
    half = np.hypot((upper - lower) / 2, ndtri((1 + level) / 2) * middles.std(axis=0))
    middle = (lower + upper) / 2
    return np.maximum(middle - half, draws[:, 0].min(axis=0)), np.minimum(
        middle + half, draws[:, 1].max(axis=0)
    )


class GivesAnswers(FittedFormula):
    """None of these needs the training rows, so a saved model gives the same."""

    _average: Average | None = None
    _classes: tuple[Any, ...] = ()  # by their numbers

    @property
    @abstractmethod
    def _chosen(self) -> Candidate: ...

    @property
    def family_(self) -> str:
        return self._chosen.model.likelihood.name

    @property
    def _likelihood(self) -> Likelihood:
        return self._chosen.model.likelihood

    @property
    def constants_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return constants_table(self._chosen.model)

    def predict(self, X: ArrayLike, exposure: ArrayLike | None = None) -> NDArray[Any]:
        """The formula's value for each row: NaN, with a warning, where it is undefined.

        A row with a blank gets the mean over the values that its other columns make likely.
        For counts it is the rate, unless `exposure` gives each row's time or size.
        """
        table = self._read(X)
        values, sizes = (
            self._over_blanks(self._formula.evaluate, table),
            self._exposure(exposure, len(table)),
        )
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
        *,
        kind: str = "prediction",
    ) -> tuple[Floats, Floats]:
        """The lower and upper ends of a band that holds a new measurement with this probability.

        With `kind="confidence"` it holds the true curve instead. `sigma` gives the new rows' error
        bars. Without it, they follow the training rows' trend. For counts, `exposure` gives their
        time or size, which is otherwise 1. For two classes the band is that of the second's
        probability, and for more, each end has a column for each.
        """
        table = self._read(X)
        check_number("level", level, above=0, most=0.999999)
        check_choice("kind", kind, ("prediction", "confidence"))
        bars, sizes = check_sigma(sigma, len(table)), None
        if len(self._classes) <= 2:
            check_taken(self._chosen.model.likelihood, sigma=sigma)
            sizes = self._exposure(exposure, len(table))

        def ends(rows: Floats) -> Floats:
            if len(self._classes) > 2:
                chances = self._chances(rows).T.clip(0, np.nextafter(1, 0))
                half = ndtri((1 + level) / 2) * np.sqrt(self._log_variances(rows)) / (1 - chances)
                return expit(logit(chances) + np.array([-half, half]))
            average, repeats = (
                None if self._classes else self._average,
                1.0 if kind == "prediction" else np.inf,
            )
            return np.array(self._with_errors.interval(rows, level, bars, sizes, average, repeats))

        with np.errstate(all="ignore"):
            return _joined_bands(self._draws(ends, table), level)

    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> Floats:
        """`[row, time]`: the probability of no event up to each time. It needs `family="cox"`."""
        table = self._read(X)
        return self._over_blanks(
            partial(self._chosen.model.survival, times=_checked_times(times), errors=0.0), table
        )

    def predict_survival_interval(
        self, X: ArrayLike, times: ArrayLike, level: float = 0.9
    ) -> tuple[Floats, Floats]:
        """The lower and upper ends of an interval for `predict_survival`."""
        check_number("level", level, above=0, most=0.999999)
        table, times, model = self._read(X), _checked_times(times), self._with_errors
        errors = model.quantile(level)
        draws = self._draws(
            lambda rows: np.array([model.survival(rows, times, e) for e in (errors, -errors)]),
            table,
        )
        return _joined_bands(draws, level)

    def score(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        trials: ArrayLike | None = None,
    ) -> float:
        """R squared; for counts the deviance explained, and for survival the concordance."""
        likelihood, predictions = self._chosen.model.likelihood, GivesAnswers.predict(self, X)
        rows = check_scored_rows(
            likelihood,
            y,
            len(predictions),
            sample_weight,
            exposure,
            censored,
            self._classes,
            trials,
        )
        return likelihood.score(predictions, rows)

    @property
    def statistics_(self) -> dict[str, float]:
        """Those of `r_squared`, `sum_of_squares`, `degrees_of_freedom` and `aicc` that apply."""
        check_is_fitted(self)
        return dict(self._chosen.statistics)

    @property
    def contrasts_(self) -> pd.DataFrame:
        """For each readable change of a column: a difference or a ratio, with its 95% interval."""
        check_is_fitted(self)
        if self._cohort is None:
            raise AttributeError(
                "This model was saved without what contrasts_ needs. Fit it again."
            )
        found = column_contrasts(self._estimates, self.encoding_, self._cohort, self._classes)
        return pd.DataFrame(found, columns=Contrast._fields)

    @property
    def _estimates(self) -> FittedModel:
        """The model of the effects, which are never shrunken."""
        return self._chosen.estimates or self._chosen.model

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
        probabilities = self._over_blanks(self._chances, self._read(X)).T
        warn_of_undefined(probabilities.sum(axis=1))
        return probabilities

    def _chances(self, table: Floats) -> Floats:
        return np.array([each.evaluate(table) for each in self._class_formulas(short=False)])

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
        samples: ArrayLike | None = None,
        dilution: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
    ) -> pd.DataFrame:
        """For each measured signal in `y`, the `value` of a column, with `lower` and `upper`.

        `X` holds the formula's other columns, if it has any; the one that it lacks, or `column`,
        is solved for. `sigma` gives the signals' error bars. The value is sought in the training
        range, or `within` two ends. A signal that the curve does not reach there gets NaN, with a
        warning, and a curve that turns there is an error.

        Each value is multiplied by its `dilution`. Signals with one label in `samples` are
        replicates: they give one row, with their count `n` and their values' `cv`. Counts may
        have an `exposure`.
        """
        table, reasons = self._by_sample(
            y, level, X, column, sigma, within, samples, dilution, exposure
        )
        if failed := np.flatnonzero(reasons != "").tolist():
            message = f"{len(failed):,} signal(s) have no value. In row {failed[0]}, "
            warnings.warn(f"{message}{reasons[failed[0]]}.", RuntimeWarning, stacklevel=2)
        return table

    def detection_limits(self, alpha: float = 0.05) -> DetectionLimits:
        """Of a calibration curve in one column, for single signals, as DIN 32645 has them."""
        check_is_fitted(self)
        check_number("alpha", alpha, above=0, most=0.499)
        name = self._unknown_column(None, ())
        place = self.encoding_.names.index(name)
        curve = Curve(
            self._with_errors,
            self._other_columns(None, name, 1)[0],
            place,
            0.0,
            self.data_max_[place],
        )
        with np.errstate(all="ignore"):
            _check_monotone(curve, name)
            return detection_limits(curve, alpha)

    def _by_sample(
        self,
        y: ArrayLike,
        level: float,
        X: Any,
        column: str | None,
        sigma: ArrayLike | None,
        within: tuple[float, float] | None,
        samples: ArrayLike | None,
        dilution: ArrayLike | None,
        exposure: ArrayLike | None,
    ) -> tuple[pd.DataFrame, np.ndarray]:
        if exposure is not None and samples is not None:
            raise SettingError(
                "Add up a sample's counts and its {exposure}, and give no {samples}."
            )
        singles, reasons = self._inverted(y, level, X, column, sigma, within, exposure=exposure)
        factors = check_row_values(1.0 if dilution is None else dilution, len(singles), "dilution")
        for row in np.flatnonzero(factors <= 0)[:1]:
            raise SettingError(
                "{dilution} must be above zero, but is {:g} in row {}.", factors[row], row
            )
        if samples is None:
            return singles.mul(factors, axis=0), reasons
        if np.shape(samples) != (len(singles),) or pd.isna(np.asarray(samples)).any():
            raise SettingError(
                "{samples} needs a label for each of the {:,} signals.", len(singles)
            )
        labels, signals = np.asarray(samples), pd.Series(np.asarray(y, np.float64))
        replicates = signals.groupby([labels, factors])
        means, reasons = self._inverted(
            replicates.transform("mean"),
            level,
            X,
            column,
            sigma,
            within,
            replicates.transform("size").to_numpy(),
        )
        # A sample's dilutions are weighed by how well each one is read.
        means = means.mul(factors, axis=0)
        weights = (means["upper"] - means["lower"]).clip(
            1e-100, 1e100
        ) ** -2 / replicates.transform("size")
        weights /= weights.groupby(labels).transform("sum")
        value = (weights * means["value"]).groupby(labels, sort=False).sum(min_count=1)
        gaps = (means[["lower", "upper"]].sub(means["value"], axis=0) ** 2).mul(
            weights**2 * replicates.transform("size"), axis=0
        )
        reaches = gaps.groupby(labels, sort=False).sum() ** 0.5
        each = pd.Series(singles["value"].to_numpy() * factors).groupby(labels, sort=False)
        table = {
            "value": value,
            "lower": value - reaches["lower"],
            "upper": value + reaches["upper"],
            "n": each.size(),
            "cv": each.std() / each.mean(),
        }
        why = pd.Series(reasons).groupby(labels, sort=False).min().to_numpy()
        return pd.DataFrame(table), why

    @np.errstate(all="ignore")
    def _inverted(
        self,
        y: ArrayLike,
        level: float,
        X: Any,
        column: str | None,
        sigma: ArrayLike | None,
        within: tuple[float, float] | None,
        repeats: Floats | float = 1.0,
        exposure: ArrayLike | None = None,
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
        sizes = self._exposure(exposure, len(signals))
        rows = np.c_[rows, np.ones(len(rows)) if sizes is None else sizes]
        cases = np.column_stack(
            [rows, np.full(len(rows), repeats), np.zeros(len(rows)) if bars is None else bars]
        )
        results, reasons = np.full((3, len(signals)), np.nan), np.full(len(signals), "", object)
        for case, members in zip(*_grouped(cases), strict=True):
            curve = Curve(self._with_errors, case[:-3], place, low, high, case[-3])
            _check_monotone(curve, name)
            values = curve.solve(signals[members])
            found, missed = members[~np.isnan(values)], members[np.isnan(values)]
            values = values[~np.isnan(values)]
            results[:, found] = (
                values,
                *curve.ends(signals[found], values, level, case[-1] or None, case[-2]),
            )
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
