"""The recommended formula search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewterms._common.arrays import Bools, Floats
from fewterms._common.settings import SettingError, check_choice
from fewterms._estimators.base import Regressor
from fewterms._estimators.checks.inputs import (
    check_errors_in_x,
    check_observations,
    check_training_data,
)
from fewterms._estimators.checks.settings import check_target_size
from fewterms._estimators.symbolic_search import SymbolicSearch, by_column
from fewterms._model.likelihoods import OF_NUMBERS, rivals_of, usual_family
from fewterms._model.likelihoods.measurements import Gaussian


@dataclass(kw_only=True, repr=False, eq=False)
class SymbolicRegressor(Regressor, SymbolicSearch):
    """Find the formula that is most likely to hold on new rows, or a constant if there is none.

    The search breeds formulas of every size, fits their constants and weighs them by evidence. The
    winner has no hidden guards, and is finite on the data's range and a tenth more.

    Parameters
    ----------
    family : str
        How the target scatters around the formula. "auto" chooses among "gaussian", "lognormal"
        (relative errors), "combined" (a constant and a relative part) and "student" (a few wild
        rows). "poisson" and "negative_binomial" are for counts, and "cox" for survival.
    operators : list of str
        From: add sub mul div square cube sqrt pow neg abs exp expneg log sin cos tanh max min atan
        asin acos erf. Any term or argument may be multiplied by a constant, whatever the list has.
    criterion : "evidence", "srm", "mdl", "bic", "aic" or "cv"
        How the winner is chosen among the candidates.
    max_size : int
        The most nodes that the printed formula may have; see `Expression.size`.
    population_size, generations : int
        The search tries their product of formulas, unless it finds an exact fit first.
    n_restarts : int
        Independent searches, run through joblib, whose candidates are merged.
    max_time : float or None
        Seconds within which the fit aims to end. A fit that is cut short cannot be repeated.
    guesses : list of str
        Your own formulas, such as "a*x/(b + x)". Names that are not columns are fitted. The columns
        of an array are x0, x1 and so on.
    bounds, functions
        For the guesses and the template, as in `FormulaRegressor`.
    by : str or None
        A column that tells groups of rows apart, such as "Subject". All get one form, and the
        evidence decides which of its constants differ: see `groups_`.
    pool : "auto" or bool
        With `by`, as in `FormulaRegressor`.
    always_include : list or None
        Columns that every formula holds, each in a straight term of its own, unshrunken.
    weighting : "1/y", "1/y^2", "1/x", "1/x^2" or None
        Weights from the measured values, for noise that grows with them.
    template : str or None
        A formula with unknown functions for the search to find, such as "f(T)*s/(s + g(i))".
    monotonic_cst : dict or list of int
        1 if the formula must rise with a column, -1 if it must fall, and 0 for either: by name, as
        in `{"dose": 1}`, or one for each column. It is proved on the data's range and a tenth more.
    target_range : pair of float or None
        The lowest and the highest value that the formula may take there, as in `(0, 100)`.
    units : dict or list of str
        Each column's unit, as in `{"speed": "m/s"}`. A column without one is a plain number. The
        search tries dimensionless groups first, and charges for each constant that carries a unit.
    target_units : str
        The target's unit. `constants_` then has the column `unit`.
    random_state : int, RandomState, Generator or None
        One seed gives one result, whatever `n_jobs` is.
    n_jobs : int or None
        Threads, of which one search can use four; -1 takes every core.
    verbose : int
        Above 0, show a progress bar.

    Attributes
    ----------
    expression_ : Expression
        The model. `formula_` is its text at full precision.
    short_expression_ : Expression
        The same with as few digits as the noise allows.
    found_ : bool
        False if the model is a constant: nothing reliable was found.
    candidates_ : DataFrame
        Best first: `formula`, `size`, `error` (training RMSE), `h` (measured VC dimension), `bound`
        (on the RMSE), `score` (the criterion), `weight` (in the average), `shrunken`, `tied` (the
        data cannot tell it from the winner), `chosen`, `origin`, `guess`, `short` (the short form)
        and `expression`. See `choose`.
    constants_ : DataFrame
        Each constant's `value`, `standard_error`, and 90% interval from `lower` to `upper`, given
        that the formula is right. `covariance_` has their covariance.
    guess_constants_ : dict of DataFrame
        The same for each guess.
    groups_ : DataFrame
        With `by`, the constants that differ between the groups, as in `FormulaRegressor`.
    noise_ : float
        The estimated standard deviation of the noise.
    reduced_chi_square_ : float or None
        Near 1 if the scatter matches `sigma`; None without it.
    feature_importances_ : ndarray
        Each column's share of the formula's variation.
    family_ : str
        The family that was used.
    outliers_ : ndarray of bool
        The training rows that were discounted as wild.
    notes_ : tuple of str
        What a user must know about the result, as the command line prints it.
    stopped_ : {None, "time", "interrupt"}
        Why the search ended early. Ctrl-C keeps the best formulas so far.
    data_min_, data_max_ : ndarray
        The training range of each of the expression's columns.
    """

    family: str = "auto"
    weighting: str | None = None
    template: str | None = None
    target_range: tuple[float | None, float | None] | None = None
    units: Mapping[str, str] | Sequence[str] | None = None
    target_units: str | None = None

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
        """Find a formula for `y`. A weight is a repeat count; `sigma` holds the error bars of y.

        Rows with one label in `row_groups`, such as a patient's, share a random intercept.
        `exposure` is the time or size over which each count was taken: the formula is then a rate.
        `censored` is 0 for an exact value, 1 if the true one is above it, and -1 if below.
        With `trials`, y counts the successes among so many, and the formula is their probability.
        In a Cox model, the rows of each label in `strata` have a baseline hazard of their own.
        `sigma_x` gives columns error bars too, by name. For a line, that is Deming's regression.
        """
        clock = self._start()
        check_choice("family", self.family, ("auto", *OF_NUMBERS))
        table = check_training_data(self, X, y, sample_weight, groups=partial(by_column, self.by))
        given: dict[str, Any] = {"sigma": sigma, "row_groups": row_groups, "exposure": exposure}
        given |= {"censored": censored, "trials": trials, "strata": strata}
        family = usual_family(given) if self.family == "auto" else self.family
        checked = check_observations(
            table,
            family,
            weighting=self.weighting,
            is_classical=self.family == Gaussian.name,
            **given,
        )
        check_target_size(checked.data.y)
        self.encoding_, self._row_count = table.encoding, len(table.y)
        likelihoods = (
            rivals_of(checked.likelihood, checked.data)
            if self.family == "auto"
            else [checked.likelihood]
        )
        rows = checked.named(X, table.encoding)
        if sigma_x is not None:
            if self.by is not None:
                raise SettingError(
                    "With {sigma_x}, give a {formula} with k[column] in place of {by}."
                )
            rows = replace(rows, errors_in_x=check_errors_in_x(sigma_x, len(table.y), rows))
        with clock.watching():
            return self._search(rows, likelihoods, clock)

    def predict_average(self, X: ArrayLike, exposure: ArrayLike | None = None) -> Floats:
        """The weighted average of all the formulas that were weighed, for each row.

        Where the rows follow no law, it predicts a little better than `predict`.
        """
        eta = self._averaged(X)
        values, sizes = self._chosen.model.likelihood.mean(eta), self._exposure(exposure, len(eta))
        return values if sizes is None else values * sizes

    @property
    def outliers_(self) -> Bools:
        is_outlier = np.zeros(self._row_count, dtype=np.bool_)
        is_outlier[list(self._chosen.outliers)] = True
        return is_outlier
