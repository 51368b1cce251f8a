"""Fitting the user's own formula."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fewterms._columns.encoding import Encoding, ordered_categories
from fewterms._common.arrays import Ints
from fewterms._common.limits import MAX_FORMULAS
from fewterms._common.settings import SettingError, check_choice, must_be
from fewterms._common.wording import first_few
from fewterms._diagnostics import diagnosed
from fewterms._diagnostics.formulas import inseparable
from fewterms._estimators.base import Regressor, ShowsFormula
from fewterms._estimators.checks.formulas import check_start, read_forms
from fewterms._estimators.checks.inputs import (
    CurveLabels,
    check_errors_in_x,
    check_observations,
    check_training_data,
    draw_seed,
    split_by_label,
)
from fewterms._estimators.checks.settings import (
    check_pool,
    check_target_size,
    check_time_limit,
    read_shape_constraints,
    read_units,
)
from fewterms._estimators.curves import FittedFormulas, Plate
from fewterms._estimators.fitted import guess_text
from fewterms._expression.own_formulas import named_columns, read_definitions
from fewterms._formula import Expression
from fewterms._model.candidate import Cohort
from fewterms._model.likelihoods import LIKELIHOODS, OF_ONE_FORMULA, usual_family
from fewterms._model.likelihoods.classes import Binomial
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.likelihoods.ordinal import Ordinal
from fewterms._model.observations import Observations
from fewterms._model.residuals import first_found
from fewterms._posterior.problem import SearchSettings
from fewterms._running.progress import Clock
from fewterms._search.each import CurveFitter, fit_curves
from fewterms._search.given import OwnForm, check_doses, fit_given, with_errors_in_x

_NOT_WITH_EACH = ("monotonic_cst", "target_range", "units", "target_units")
_PRIVATE_RESULTS = ("_plate", "_table", "_cohort", "_ignored_column")


@dataclass(repr=False, eq=False)
class FormulaRegressor(Regressor, FittedFormulas, ShowsFormula):
    """Fit the constants of your own formula. No starting values are needed.

    Parameters
    ----------
    formula : str or list of str
        Such as "a*x/(b + x)", or a named curve such as "logistic4(dose)". Names that are not
        columns are fitted; the columns of an array are x0, x1 and so on. `top[Subject]` has a value
        for each label in the column Subject. Of several formulas, the best becomes the model.
    family : str
        How the target scatters around the formula: "gaussian", "lognormal", "student", "poisson",
        "negative_binomial", "cox", "ordinal", or "binomial" for a binary target. "auto" is least
        squares, with errors that also hold if the noise is uneven or the rows are not independent;
        "gaussian" gives the classical errors.
    each : str or None
        A column of labels, such as "compound". The rows of each are fitted by themselves, with
        their own noise: see `curves_` and `curve`. Rows with a blank are left out.
    pool : "auto" or bool
        Whether the groups' constants are draws from one distribution, as in a mixed model. "auto"
        pools only groups that are too small to stand alone.
    weighting : "1/y", "1/y^2", "1/x", "1/x^2" or None
        Weights from the measured values, for noise that grows with them.
    monotonic_cst, target_range, units, target_units
        As in `SymbolicRegressor`.
    bounds : dict or None
        The ends for some constants, as in `{"k": (0, None)}`. Equal ends fix a constant.
    start : dict or None
        Starting values for some constants. They pick one of several solutions.
    functions : list of str or None
        Your own functions, as in `["sat(x, k) = x/(k + x)"]`.
    random_state : int, RandomState, Generator or None
        Of the random starts.
    n_jobs, max_time, verbose
        With `each`: the processes (-1 takes every core), the seconds after which no more curves
        are begun, and above 0 a progress bar.

    Attributes
    ----------
    expression_ : Expression
        The model, with functions, curves and groups written out. `formula_` is its text.
    short_expression_ : Expression
        The same with as few digits as the noise allows.
    constants_ : DataFrame
        Each constant's `value`, `standard_error`, and 90% interval from `lower` to `upper`.
    covariance_ : DataFrame
        Of the constants.
    groups_ : DataFrame
        For each constant that differs between groups: its `column`, the `mean` that a new group
        gets, the `spread` between groups, the `p_value` of one value for all, whether the groups
        were `pooled` toward the mean, and whether the spread is `relative`: that of logarithms.
    candidates_ : DataFrame
        Your formulas, best first, with their text as `guess`. `score` is minus the log evidence.
    curves_ : DataFrame
        With `each`, a row for each label: its `status`, which is "ok" or says why it cannot be
        trusted, and each constant's value and 90% interval, as `NAME`, `NAME_lower`, `NAME_upper`.
    guess_constants_ : dict of DataFrame
        The constants of each formula.
    noise_, reduced_chi_square_, feature_importances_, family_, notes_, data_min_, data_max_
        As in `SymbolicRegressor`.
    """

    formula: str | Expression | Sequence[str | Expression] = ()
    _: KW_ONLY
    family: str = "auto"
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None
    start: Mapping[str, float] | None = None
    functions: Sequence[str] | Mapping[str, str] | None = None
    each: str | int | None = None
    pool: bool | str = "auto"
    weighting: str | None = None
    monotonic_cst: Mapping[str, int] | Sequence[int] | None = None
    target_range: tuple[float | None, float | None] | None = None
    units: Mapping[str, str] | Sequence[str] | None = None
    target_units: str | None = None
    max_time: float | None = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
        row_groups: ArrayLike | None = None,
        exposure: ArrayLike | None = None,
        censored: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
        strata: ArrayLike | None = None,
        sigma_x: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """Fit `y`. The arguments are those of `SymbolicRegressor.fit`."""
        check_choice("family", self.family, ("auto", *OF_ONE_FORMULA))
        check_time_limit(self.max_time)
        for name in [name for name in vars(self) if name.endswith("_") or name in _PRIVATE_RESULTS]:
            delattr(self, name)
        clock, labels = Clock(self.max_time), None
        if self.each is not None:
            self._check_each(row_groups=row_groups, strata=strata, sigma_x=sigma_x)
            labels, X, y, sample_weight = split_by_label(X, y, sample_weight, self.each)
        elif self.max_time is not None:
            raise SettingError("{max_time} is for a search, or for the many curves of {each}.")
        texts, definitions = _texts(self.formula), read_definitions(self.functions)
        written = [*texts, *(each.body for each in definitions)]
        given: dict[str, Any] = {"sigma": sigma, "row_groups": row_groups, "exposure": exposure}
        given |= {"censored": censored, "trials": trials, "strata": strata}
        family = self.family if self.family != "auto" else usual_family(given)
        table = check_training_data(
            self,
            X,
            y,
            sample_weight,
            allow_labels=family == Ordinal.name,
            groups=lambda names: named_columns(written, names)[1],
        )
        checked = check_observations(
            table,
            family,
            order=ordered_categories(y),
            weighting=self.weighting,
            is_classical=self.family == Gaussian.name,
            **given,
        )
        data, likelihood, self._classes = checked[:3]
        if family == Binomial.name and self._classes != (0, 1):
            raise SettingError("With {family} {!r}, y must be 0 or 1 in each row.", self.family)
        check_target_size(data.y)
        asked, encoding = self.get_params(), table.encoding
        forms = read_forms(texts, encoding, definitions, self.bounds)
        start, seed = check_start(self.start, forms), draw_seed(self.random_state)
        if labels is not None:
            fitter = CurveFitter(_only(forms), likelihood, start, seed, len(labels.values))
            return self._fit_each(fitter, labels, data, checked.rows, encoding, clock)
        shape = read_shape_constraints(asked, encoding, data, likelihood)
        settings = SearchSettings(shape=shape, pool=check_pool(self.pool, any(f.by for f in forms)))
        units = read_units(asked, encoding, likelihood)
        rows = replace(checked.named(X, encoding), units=units, pool=self.pool)
        fitted = partial(
            fit_given,
            likelihood=likelihood,
            encoding=encoding,
            settings=settings,
            start=start,
            seed=seed,
        )
        found, data = first_found(
            rows.for_search, partial(fitted, forms), lambda each: each[0].is_found
        )
        if sigma_x is not None:
            errors = check_errors_in_x(sigma_x, len(table.y), rows)
            by_text = {each.text: each for each in forms}
            found = [
                fitted(
                    [by_text[each.guess]],
                    with_errors_in_x(each.model.form, data, likelihood, errors),
                )[0]
                for each in found
            ]
        found, rows = rows.pooled(found, 0) if rows.blanks else (found, replace(rows, data=data))
        self.encoding_, self.stopped_ = encoding, None
        self.data_min_, self.data_max_ = rows.data.X.min(axis=0), rows.data.X.max(axis=0)
        self._keep(diagnosed(found, rows))
        self._cohort = Cohort.of(rows.data, self._read_columns())
        for note in inseparable(self._candidates[0].model):
            warnings.warn(note, stacklevel=2)
        return self.choose(0)

    def _check_each(self, **arguments: object) -> None:
        settings = {name: vars(self)[name] for name in _NOT_WITH_EACH} | arguments
        for name in [name for name, value in settings.items() if value is not None][:1]:
            raise SettingError("{each} fits plain curves, and takes no {" + name + "}.")
        if self.pool is True:
            raise SettingError(
                "{each} fits every curve by itself. To {pool} them, write k[column]."
            )
        if self.family in LIKELIHOODS and LIKELIHOODS[self.family].gives:
            raise SettingError(
                "{each} fits curves, which {family} {!r} does not give.", self.family
            )

    def _fit_each(
        self,
        fitter: CurveFitter,
        labels: CurveLabels,
        data: Observations,
        positions: Ints,
        encoding: Encoding,
        clock: Clock,
    ) -> Self:
        """`positions` are those of the rows of `data` in the user's table."""
        check_doses(fitter.own, data)
        numbers = labels.numbers[positions]
        order = np.argsort(numbers, kind="stable")
        ends = numbers[order].searchsorted(np.arange(1, len(labels.values)))
        tables = [data.take(rows) for rows in np.split(order, ends)]
        curves = fit_curves(fitter, tables, self.n_jobs, clock, shown=bool(self.verbose))
        self.encoding_, self.stopped_ = encoding, clock.stopped
        self.data_min_, self.data_max_ = data.X.min(axis=0), data.X.max(axis=0)
        self.feature_names_in_ = np.insert(self.feature_names_in_, labels.position, labels.column)
        self.n_features_in_ = len(self.feature_names_in_)
        column, position, values, _ = labels
        return self._keep_plate(
            Plate(column, position, values, tuple(curves), fitter.own.form, fitter.likelihood)
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # One formula cannot suit every table.
        return tags

    def _on_rivals(self) -> list[str]:
        chosen, candidates = self._chosen, self._candidates
        if len(candidates) == 1:
            return []
        best, tied = candidates[0], [each.guess for each in candidates[1:] if each.tied]
        if chosen is not best:
            how = (
                "as far as the data can tell it is as good as"
                if chosen.tied
                else "it does worse than"
            )
            return [f"You chose {chosen.guess}; {how} {best.guess}."]
        rest = f", but the data cannot tell it from {first_few(tied)}" if tied else ""
        barred = [
            f"{each.guess} cannot win: it {each.objection}."
            for each in candidates
            if each.objection
        ]
        return [f"Of your {len(candidates)} formulas, {best.guess} is the best{rest}.", *barred]


def _only(forms: Sequence[OwnForm]) -> OwnForm:
    if len(forms) > 1 or forms[0].by:
        raise SettingError("{each} takes one {formula}, with no constants by [column].")
    for name in {"status"}.intersection(forms[0].form.parameter_names):
        raise SettingError(
            "With {each}, {!r} heads a column of results. Rename that constant.", name
        )
    return forms[0]


def _texts(formula: object) -> list[str]:
    listed = [formula] if isinstance(formula, str | Expression) else formula
    if not isinstance(listed, Collection) or not len(listed):
        raise must_be("formula", "a formula such as 'a*x/(b + x)', or a list of them", formula)
    if len(listed) > MAX_FORMULAS:
        raise SettingError("{formula} lists {:,}; the limit is {}.", len(listed), MAX_FORMULAS)
    for each in listed:
        if not isinstance(each, str | Expression):
            raise must_be("formula", "text such as 'a*x/(b + x)'", each)
    return [guess_text(each) for each in listed]
