"""An estimator whose result is a `FittedModel`: its predictions, and what it can be asked."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, ndtri

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import check_choice, check_level, check_number, must_be
from fewterms._common.wording import first_few
from fewterms._estimators.checks.inputs import (
    check_exposure,
    check_scored_rows,
    check_sigma,
    check_strata,
    check_taken,
)
from fewterms._estimators.fitted import FittedFormula, check_is_fitted, inputs_of, outputs_of
from fewterms._estimators.inversion import (
    Inversion,
    check_ends,
    check_signals,
    given_names,
    other_columns,
    unknown_column,
)
from fewterms._expression.named import telling_names
from fewterms._expression.parsing import parse, suggestion
from fewterms._expression.tree import Tree
from fewterms._formula import Expression
from fewterms._model.answers import DetectionLimits, Estimate, derived, detection_limits
from fewterms._model.average import Average
from fewterms._model.candidate import Candidate
from fewterms._model.contrasts import Contrast, column_contrasts
from fewterms._model.evaluation import cohort_scores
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
        names = model.form.names or telling_names(model.form.tree, encoding)
        return replace(model, form=replace(model.form, names=names))

    return replace(
        candidate,
        model=named(candidate.model),
        estimates=candidate.estimates and named(candidate.estimates),
    )


def warn_of_undefined(values: Floats, where: str = "outside the training range") -> None:
    if len(undefined := np.flatnonzero(~np.isfinite(values))):
        warnings.warn(
            f"The formula is undefined in {len(undefined):,} row(s) {where}, "
            f"first in row {undefined[0]}.",
            RuntimeWarning,
            stacklevel=3,
        )


def parse_quantity(quantity: str, names: Sequence[str], level: float) -> Tree:
    """A formula that reads these constants as its columns."""
    check_level(level)
    tree, _, unknown = parse(quantity, names)
    for name in unknown[:1]:
        known = f" They are {first_few(names, 20)}." if names else ""
        raise ValueError(
            f"In {quantity!r}, {name!r} is none of the formula's constants."
            + (suggestion(name, names) or known)
        )
    return tree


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
        return self._likelihood.name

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
        answer = (
            self._formula.evaluate
            if len(self._classes) > 2
            else lambda rows: self._evaluated(rows)[0]
        )
        values, sizes = self._over_blanks(answer, table), self._exposure(exposure, len(table))
        warn_of_undefined(
            values,
            *(
                f"whose {each} has no fitted curve, or that have a blank"
                for each in self._label_columns
            ),
        )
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
        check_level(level)
        check_choice("kind", kind, ("prediction", "confidence"))
        bars, sizes = check_sigma(sigma, len(table)), None
        if len(self._classes) <= 2:
            check_taken(self._likelihood, sigma=sigma)
            sizes = self._exposure(exposure, len(table))

        def ends(rows: Floats) -> Floats:
            if len(self._classes) > 2:
                chances = self._chances(rows).T.clip(0, np.nextafter(1, 0))
                half = ndtri((1 + level) / 2) * np.sqrt(self._log_variances(rows)) / (1 - chances)
                return expit(logit(chances) + np.array([-half, half]))
            average = None if self._classes else self._average
            repeats = 1.0 if kind == "prediction" else np.inf
            found = np.full((2, len(rows)), np.nan)
            for model, own in self._by_model(rows):
                bar, size = (None if each is None else each[own] for each in (bars, sizes))
                found[:, own] = model.interval(rows[own], level, bar, size, average, repeats)
            return found

        with np.errstate(all="ignore"):
            return _joined_bands(self._draws(ends, table), level)

    def predict_survival(
        self, X: ArrayLike, times: ArrayLike, *, strata: ArrayLike | None = None
    ) -> Floats:
        """`[row, time]`: the probability of no event up to each time. It needs `family="cox"`."""
        table, model, times = self._read(X), self._chosen.model, _checked_times(times)
        labels = check_strata(strata, len(table))
        return self._over_blanks(lambda rows: model.survival(rows, times, 0.0, labels), table)

    def predict_survival_interval(
        self, X: ArrayLike, times: ArrayLike, level: float = 0.9, *, strata: ArrayLike | None = None
    ) -> tuple[Floats, Floats]:
        """The lower and upper ends of an interval for `predict_survival`."""
        check_level(level)
        table, times, model = self._read(X), _checked_times(times), self._with_errors
        errors, labels = model.quantile(level), check_strata(strata, len(table))
        draws = self._draws(
            lambda rows: np.array(
                [model.survival(rows, times, e, labels) for e in (errors, -errors)]
            ),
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
        strata: ArrayLike | None = None,
    ) -> float:
        """R squared; for counts the deviance explained, and for survival the concordance.

        For a selector of classes, it is the share that is predicted rightly.
        """
        check_is_fitted(self)
        if self._predicts_labels and trials is None:
            check_taken(self._likelihood, exposure=exposure, censored=censored, strata=strata)
            return float(
                np.average(self.predict(X) == np.asarray(y), weights=cast(Floats, sample_weight))
            )
        predictions = GivesAnswers.predict(self, X)
        given = (sample_weight, exposure, censored, trials, strata)
        rows = check_scored_rows(self._likelihood, y, len(predictions), self._classes, *given)
        return self._likelihood.score(predictions, rows)

    @property
    def _predicts_labels(self) -> bool:
        return False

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

    def _by_model(self, table: Floats) -> Iterator[tuple[FittedModel, Ints | slice]]:
        """Each model that answers for some of the rows, and those rows."""
        yield self._with_errors, slice(None)

    def _exposure(self, exposure: ArrayLike | None, rows: int) -> Floats | None:
        check_taken(self._likelihood, exposure=exposure)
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
        model = self._with_errors
        estimate = derived(
            model, parse_quantity(quantity, model.form.parameter_names, level), level
        )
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
        signals = check_signals(y)
        inversion = self._inversion(len(signals), level, X, column, sigma, within, exposure)
        table, reasons = inversion.of_samples(signals, samples, dilution)
        table = table.set_axis(y.index) if isinstance(y, pd.Series) and samples is None else table
        if failed := np.flatnonzero(reasons != "").tolist():
            message = f"{len(failed):,} signal(s) have no value. In row {failed[0]}, "
            warnings.warn(f"{message}{reasons[failed[0]]}.", RuntimeWarning, stacklevel=2)
        return table

    def detection_limits(self, alpha: float = 0.05) -> DetectionLimits:
        """Of a calibration curve in one column, for single signals, as DIN 32645 has them."""
        check_is_fitted(self)
        check_number("alpha", alpha, above=0, most=0.499)
        inversion = self._inversion(1)
        inversion = replace(inversion, ends=(0.0, inversion.ends[1]))
        with np.errstate(all="ignore"):
            return detection_limits(inversion.curve(inversion.rows[0]), alpha)

    def recovery(self, X: ArrayLike, y: ArrayLike, *, column: str | None = None) -> pd.DataFrame:
        """A row for each standard in `column`, from its `n` signals, of which so many were `read`.

        It has the mean `value` that they read as, that as a share of the standard (`recovery`), and
        their `cv`.
        """
        signals = check_signals(y)
        if len(rows := self._read(X)) != len(signals):
            raise ValueError(f"y has {len(signals):,} values, but X has {len(rows):,} rows.")
        name = unknown_column(self._formula._named, column, ())
        place = self.encoding_.names.index(name)
        ends = (self.data_min_[place], self.data_max_[place])
        others = rows * (np.arange(len(rows.T)) != place)
        return Inversion(self._with_errors, name, place, ends, 0.9, others).recovery(
            signals, rows[:, place]
        )

    def _inversion(
        self,
        count: int,
        level: float = 0.9,
        X: Any = None,
        column: str | None = None,
        sigma: ArrayLike | None = None,
        within: tuple[float, float] | None = None,
        exposure: ArrayLike | None = None,
    ) -> Inversion:
        """For so many signals."""
        check_is_fitted(self)
        check_level(level)
        model, formula = self._with_errors, self._formula._named
        name = unknown_column(formula, column, given_names(X))
        place, bars = self.encoding_.names.index(name), check_sigma(sigma, count)
        ends = (
            (self.data_min_[place], self.data_max_[place]) if within is None else check_ends(within)
        )
        rows = other_columns(formula, X, name, count)
        return Inversion(
            model, name, place, ends, level, rows, bars, self._exposure(exposure, count)
        )


def _checked_times(times: ArrayLike) -> Floats:
    try:
        numbers = np.array(times, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 1 or not len(numbers) or not (numbers >= 0).all():
        raise must_be("times", "a list of times from 0 on", times)
    return numbers


def evaluate(
    model: FittedFormula,
    X: ArrayLike,
    y: ArrayLike,
    *,
    exposure: ArrayLike | None = None,
    censored: ArrayLike | None = None,
    trials: ArrayLike | None = None,
    strata: ArrayLike | None = None,
) -> dict[str, Any]:
    """The scores on these rows that suit the model's family, each as a float.

    A score with a 95% interval has it under `NAME_lower` and `NAME_upper`. `cohort` is a DataFrame
    of how each column differs from the training rows, and for risks so are `calibration` and
    `decision_curve`. `notes` says what could not be measured.
    """
    values, labels = model._values(X), list(outputs_of(model))
    for row in np.flatnonzero(~np.isfinite(values).all(axis=0))[:1]:
        raise ValueError(f"The formula is undefined in row {row}, so the cohort cannot be scored.")
    likelihood = model._likelihood
    classes = model._classes if isinstance(model, GivesAnswers) else ()
    rows = check_scored_rows(
        likelihood, y, values.shape[1], classes, None, exposure, censored, trials, strata
    )
    predictions = (
        values[[labels.index(label) for label in classes]].T if len(labels) > 1 else values[0]
    )
    with np.errstate(all="ignore"):
        return {
            "rows": len(rows.y),
            **cohort_scores(likelihood, predictions, rows),
            "cohort": _shifts(model, model._read(X)),
        }


def _shifts(model: FittedFormula, X: Floats) -> pd.DataFrame:
    """`shift` is the change of a column's mean, in the training rows' standard deviations."""
    read = np.array(list(inputs_of(model)), np.int64)
    table = pd.DataFrame(X[:, read], columns=[model.encoding_.names[at] for at in read])
    found = {"mean": table.mean(), "blank": table.isna().mean()}
    found["outside"] = ((table < model.data_min_[read]) | (table > model.data_max_[read])).mean()
    if (cohort := model._cohort) is not None:
        places = np.searchsorted(cohort.columns, read)
        found["training_mean"] = pd.Series(cohort.means[places], table.columns)
        found["shift"] = (found["mean"] - cohort.means[places]) / cohort.deviations[places]
    return pd.DataFrame(found).rename_axis("column")
