"""Fitting the user's own formula."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from fewterms._columns.encoding import Encoding
from fewterms._columns.frames import ordered_categories
from fewterms._common.arrays import Floats
from fewterms._common.limits import MAX_FORMULAS
from fewterms._common.settings import SettingError, check_choice, must_be
from fewterms._common.wording import first_few
from fewterms._diagnostics import diagnosed
from fewterms._diagnostics.formulas import inseparable
from fewterms._diagnostics.rows import TrainingRows
from fewterms._estimators.base import Regressor, ShowsFormula
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._estimators.checks.formulas import check_start, read_forms
from fewterms._estimators.checks.inputs import (
    check_observations,
    check_row_values,
    check_training_data,
    draw_seed,
)
from fewterms._estimators.checks.settings import (
    check_pool,
    check_target_size,
    read_shape_constraints,
    read_units,
)
from fewterms._estimators.fitted import guess_text
from fewterms._expression.own_formulas import named_columns, read_definitions
from fewterms._formula import Expression
from fewterms._model.cohort import Cohort
from fewterms._model.likelihoods import LIKELIHOODS, usual_family
from fewterms._model.likelihoods.classes import Binomial
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.likelihoods.ordinal import Ordinal
from fewterms._model.residuals import first_found
from fewterms._posterior.problem import SearchSettings
from fewterms._search.given import fit_given, with_errors_in_x

_FAMILIES = ["auto", *(name for name, kind in LIKELIHOODS.items() if kind.has_one_predictor)]


class FormulaRegressor(Regressor, CandidateEstimator, ShowsFormula):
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
    guess_constants_ : dict of DataFrame
        The constants of each formula.
    noise_, reduced_chi_square_, feature_importances_, family_, notes_, data_min_, data_max_
        As in `SymbolicRegressor`.
    """

    def __init__(
        self,
        formula: str | Expression | Sequence[str | Expression] = (),
        *,
        family: str = "auto",
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        start: Mapping[str, float] | None = None,
        functions: Sequence[str] | Mapping[str, str] | None = None,
        pool: bool | str = "auto",
        weighting: str | None = None,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        target_range: tuple[float | None, float | None] | None = None,
        units: Mapping[str, str] | Sequence[str] | None = None,
        target_units: str | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
    ) -> None:
        self.formula = formula
        self.family = family
        self.bounds = bounds
        self.start = start
        self.functions = functions
        self.pool = pool
        self.weighting = weighting
        self.monotonic_cst = monotonic_cst
        self.target_range = target_range
        self.units = units
        self.target_units = target_units
        self.random_state = random_state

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
        sigma_x: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """Fit `y`. A weight is a repeat count; most others are as in `SymbolicRegressor`.

        `sigma_x` gives columns error bars too. For a line, that is Deming's regression.
        """
        check_choice("family", self.family, _FAMILIES)
        texts, definitions = _texts(self.formula), read_definitions(self.functions)
        written = [*texts, *(each.body for each in definitions)]
        family = self.family if self.family != "auto" else usual_family(exposure, trials)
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
            sigma,
            row_groups,
            exposure,
            censored,
            ordered_categories(y),
            trials=trials,
            weighting=self.weighting,
            is_classical=self.family == Gaussian.name,
        )
        data, likelihood, self._classes = checked[:3]
        if family == Binomial.name and self._classes != (0, 1):
            raise SettingError("With {family} {!r}, y must be 0 or 1 in each row.", self.family)
        check_target_size(data.y)
        given, encoding = self.get_params(), table.encoding
        forms = read_forms(texts, encoding, definitions, self.bounds)
        start, seed = check_start(self.start, forms), draw_seed(self.random_state)
        shape = read_shape_constraints(given, encoding, data, likelihood)
        settings = SearchSettings(shape=shape, pool=check_pool(self.pool, any(f.by for f in forms)))
        units = read_units(given, encoding, likelihood)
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
            errors = _errors_in_x(sigma_x, encoding, len(table.y), rows)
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


def _errors_in_x(
    given: Mapping[str, ArrayLike], encoding: Encoding, count: int, rows: TrainingRows
) -> Floats:
    if rows.data.sigma is None or rows.blanks or not isinstance(given, Mapping):
        raise SettingError(
            "{sigma_x} gives errors by a column's name, and needs {sigma} and complete rows."
        )
    errors = np.zeros((count, len(encoding.names)))
    for name, values in given.items():
        check_choice(
            "sigma_x", name, [column.name for column in encoding.columns if not column.levels]
        )
        errors[:, encoding.names.index(name)] = check_row_values(values, count, "sigma_x")
    if errors.min() < 0:
        raise SettingError("{sigma_x} must not be negative.")
    return errors[rows.positions]
