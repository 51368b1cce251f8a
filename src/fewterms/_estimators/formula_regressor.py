"""Fitting the user's own formula."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from fewterms._common.limits import MAX_FORMULAS
from fewterms._common.settings import SettingError, check_choice, must_be
from fewterms._estimators import own_notes
from fewterms._estimators.base import ShowsFormula
from fewterms._estimators.checks.formulas import check_start, guess_text, read_forms
from fewterms._estimators.checks.inputs import check_observations, check_training_data, draw_seed
from fewterms._estimators.checks.settings import check_target_size
from fewterms._estimators.fit_notes import RowNames, reviewed
from fewterms._estimators.own_fits import fit_own_forms
from fewterms._estimators.survival import PredictsSurvival
from fewterms._expression.own_formulas import named_columns, read_definitions
from fewterms._formula import Expression
from fewterms._model.likelihoods import LIKELIHOODS

_FAMILIES = [name for name, kind in LIKELIHOODS.items() if kind.is_binary or not kind.has_classes]


class FormulaRegressor(RegressorMixin, PredictsSurvival, ShowsFormula):
    """Fit the constants of your own formula. No starting values are needed.

    Parameters
    ----------
    formula : str or list of str
        Such as "a*x/(b + x)", or a named curve such as "logistic4(dose)". Names that are not
        columns are fitted; the columns of an array are x0, x1 and so on. `top[Subject]` has a value
        for each label in the column Subject. Of several formulas, the best becomes the model.
    family : str
        How the target scatters around the formula: "gaussian", "lognormal", "student", "poisson",
        "negative_binomial", "cox", or "binomial" for a target of 0 and 1.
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
        gets, the `spread` between groups, the `p_value` of one value for all, and whether the
        groups were `pooled` toward the mean.
    candidates_ : DataFrame
        Your formulas, best first, with their text as `guess`. `score` is half of the BIC.
    guess_constants_ : dict of DataFrame
        The constants of each formula.
    noise_, reduced_chi_square_, feature_importances_, family_, notes_, data_min_, data_max_
        As in `SymbolicRegressor`.
    """

    def __init__(
        self,
        formula: str | Expression | Sequence[str | Expression] = (),
        *,
        family: str = "gaussian",
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        start: Mapping[str, float] | None = None,
        functions: Sequence[str] | Mapping[str, str] | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
    ) -> None:
        self.formula = formula
        self.family = family
        self.bounds = bounds
        self.start = start
        self.functions = functions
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
    ) -> Self:
        """Fit `y`. A weight is a repeat count; the rest are as in `SymbolicRegressor`."""
        check_choice("family", self.family, _FAMILIES)
        texts, definitions = _texts(self.formula), read_definitions(self.functions)
        written = [*texts, *(each.body for each in definitions)]
        table = check_training_data(
            self, X, y, sample_weight, groups=lambda names: named_columns(written, names)[1]
        )
        data, likelihood, classes, rows = check_observations(
            table, self.family, sigma, row_groups, exposure, censored
        )
        if classes not in ((), (0, 1)):
            raise SettingError("With {family} {!r}, y must be 0 or 1 in each row.", self.family)
        check_target_size(data.y)
        forms = read_forms(texts, table.encoding, definitions, self.bounds)
        start, seed = check_start(self.start, forms), draw_seed(self.random_state)
        candidates = fit_own_forms(forms, data, likelihood, table.encoding, start, seed)
        self.encoding_, self.stopped_ = table.encoding, None
        self.data_min_, self.data_max_ = data.X.min(axis=0), data.X.max(axis=0)
        self._keep(reviewed(candidates, data, self.encoding_, RowNames.of(X, rows)))
        for note in own_notes.on_inseparable(candidates[0].model):
            warnings.warn(note, stacklevel=2)
        return self.choose(0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # One formula cannot suit every table.
        return tags

    @property
    def notes_(self) -> tuple[str, ...]:
        chosen = self._chosen
        return (
            *own_notes.on_rivals(chosen, self._candidates),
            *chosen.notes,
            *own_notes.on_inseparable(chosen.model),
            *own_notes.on_limits(chosen.model),
        )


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
