"""One formula fitted to many curves, each by itself, with a verdict on each."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.candidate import (
    FLAT,
    INCOMPLETE,
    NO_FIT,
    NOT_FITTED,
    OK,
    POOR_FIT,
    TOO_FEW_ROWS,
    Candidate,
    FittedCurve,
)
from fewterms._model.fitted import FittedModel
from fewterms._model.form import linear_parameters
from fewterms._model.inference import (
    Untraced,
    fit_untraced,
    parabolic_reaches,
    with_profiles,
    with_reaches,
)
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS
from fewterms._model.residuals import lack_of_fit, measured_residuals
from fewterms._model.robust import is_rounding
from fewterms._model.standards import SIGNIFICANT
from fewterms._model.starts import far_origins, solve_anywhere, solve_each
from fewterms._posterior.problem import FORMULA_ORIGIN
from fewterms._running.progress import Clock, map_with_progress
from fewterms._search.given import OwnForm

# Least squares fits a batch at once, and the more the cheaper: batches grow unless time is short.
# Other fits take their turns.
_ROWS_A_BATCH, _MOST_DOUBLINGS, _CURVES_IN_TURN = 2048, 4, 16
_WORTH_PROCESSES, _SECONDS_WORTH_PROCESSES = 4, 8.0  # batches: a process takes seconds to start
_POOR_FIT = 0.002  # the share of good curves that are taken for poor ones
_LAST_STEP = 0.4  # of a curve's whole change
_FAILURES = (ValueError, ArithmeticError)  # NumPy's LinAlgError is a ValueError


def fit_curves(
    fitter: "CurveFitter",
    tables: Sequence[Observations],
    n_jobs: int | None,
    clock: Clock,
    *,
    shown: bool,
) -> list[FittedCurve]:
    """In the order of the tables. What is finished is kept at Ctrl-C, and at the time limit."""
    doublings = 0 if clock.seconds < np.inf else _MOST_DOUBLINGS
    batches = list(_batches(tables, fitter.likelihood, doublings))
    is_long = len(batches) >= _WORTH_PROCESSES and clock.seconds > _SECONDS_WORTH_PROCESSES
    curves = [FittedCurve.unfitted(NOT_FITTED, each) for each in tables]
    results = map_with_progress(
        "Fitting",
        fitter.fitted,
        [[tables[at] for at in batch] for batch in batches],
        n_jobs if is_long else 1,
        shown=shown,
        prefer="processes" if is_long else "threads",
    )
    # joblib warns of the work that a stop leaves unused.
    with clock.interruptible(), warnings.catch_warnings(action="ignore"), closing(results):
        for batch, found in zip(batches, results, strict=True):
            for at, curve in zip(batch, found, strict=True):
                curves[at] = curve
            if batch is not batches[-1] and clock.must_stop():
                break
    return curves


def _batches(
    tables: Sequence[Observations], likelihood: Likelihood, doublings: int
) -> Iterator[list[int]]:
    """Of like lengths, since a batch is padded to its longest. The workers have no say in them."""
    batch, rows = list[int](), _ROWS_A_BATCH
    for at in sorted(range(len(tables)), key=lambda at: len(tables[at].y)):
        batch.append(at)
        takes_turns = not likelihood.is_least_squares(tables[at])
        if len(batch) >= (_CURVES_IN_TURN if takes_turns else rows / max(len(tables[at].y), 8)):
            yield batch
            batch, rows = [], min(4 * rows, _ROWS_A_BATCH << doublings)
    yield from filter(None, [batch])


class CurveFitter(NamedTuple):
    own: OwnForm
    likelihood: Likelihood
    start: Mapping[str, float]
    seed: int
    curves: int  # in all, which share the chance that a flat one is taken for an effect

    @np.errstate(all="ignore")
    def fitted(self, tables: Sequence[Observations]) -> list[FittedCurve]:
        """A batch that fails is halved, until the curve that fails stands alone."""
        with suppress(*_FAILURES):
            return self._together(tables)
        if len(tables) == 1:
            return [FittedCurve.unfitted(NO_FIT, tables[0])]
        half = len(tables) // 2
        return self.fitted(tables[:half]) + self.fitted(tables[half:])

    def _together(self, tables: Sequence[Observations]) -> list[FittedCurve]:
        form, likelihood = self.own.form, self.likelihood
        curves = [FittedCurve.unfitted(TOO_FEW_ROWS, each) for each in tables]
        places = [at for at, each in enumerate(tables) if self._has_enough(each)]
        is_far = any(far_origins(tables[at].X).any() for at in places)
        if is_far and len(tables) > 1:  # Each may need an origin of its own.
            return [curve for each in tables for curve in self.fitted([each])]
        if is_far and not self.start:
            solutions = [solve_anywhere(form, tables[0], likelihood, self.seed)[0]]
        else:
            enough = [tables[at] for at in places]
            solutions = (
                solve_each(form, enough, likelihood, self.seed, self.start) if enough else []
            )
        fits: dict[int, Untraced] = {}
        for at, solution in zip(places, solutions, strict=True):
            curves[at] = curves[at]._replace(status=NO_FIT)
            if solution.loss < np.inf:
                likelihood.check(tables[at])
                fits[at] = fit_untraced(
                    solution.form,
                    tables[at],
                    likelihood,
                    is_final=likelihood.is_least_squares(tables[at]),
                )
        shaped = {at: each for at, each in fits.items() if not self._is_flat(each)}
        traced = dict(zip(shaped, with_profiles(list(shaped.values())), strict=True))
        for at, each in fits.items():
            model = traced.get(at) or _without_limits(each)
            candidate = Candidate.of(
                model,
                tables[at],
                None,
                origin=FORMULA_ORIGIN.name,
                is_found=at in traced,
                guess=self.own.text,
            )
            curves[at] = curves[at]._replace(status=_status(candidate, each), candidate=candidate)
        return curves

    def _has_enough(self, rows: Observations) -> bool:
        form = self.own.form
        if rows.count <= form.count:
            return False
        return len(set(map(tuple, rows.X[:, form.tree.used_columns].tolist()))) >= form.count

    def _is_flat(self, fit: Untraced) -> bool:
        """Robust errors say little about small chances, so they face only the ordinary level."""
        return not (
            fit.plain_p_value < SIGNIFICANT / self.curves and fit.model.p_value < SIGNIFICANT
        )


def _without_limits(fit: Untraced) -> FittedModel:
    """Of a flat curve: the constants that shape it may be anything, and take the rest along."""
    model, solution, peak = fit
    reaches = parabolic_reaches(model.covariance_root, model.quantiles(LEVELS))
    if not model.form.is_linear(model.likelihood):
        reaches[:] = np.inf
    return with_reaches(model, solution, reaches, peak.data)


def _status(candidate: Candidate, fit: Untraced) -> str:
    model, data = candidate.model, fit.peak.data
    if _fits_poorly(model, fit.solution.eta, data):
        return POOR_FIT
    if not candidate.is_found:
        return FLAT
    assert model.profile is not None
    is_open = np.isinf(model.profile.reaches[:, :, 1]).any(axis=1)
    is_inner = ~linear_parameters(model.form.with_tree(model.form.predictor_tree(model.likelihood)))
    # A curve that turns between two doses lacks only a limit on how sharply.
    is_sharp = is_open.sum() == 1 and is_inner[is_open].all() and is_inner.sum() > 1
    is_climbing = is_inner.sum() > 1 and not is_inner.all() and _ends_steeply(model, fit)
    return INCOMPLETE if (is_open.any() and not is_sharp) or is_climbing else OK


def _ends_steeply(model: FittedModel, fit: Untraced) -> bool:
    """Whether a curve that only rises or falls has nothing but its last setting for a plateau."""
    if len(used := model.tree.used_columns) != 1:
        return False
    rows = np.unique(fit.peak.data.X[:, used[0]], return_index=True)[1]
    steps = np.diff(model.likelihood.mean(fit.solution.eta[rows]))
    return bool(steps.min() * steps.max() >= 0 and abs(steps[-1]) > _LAST_STEP * abs(steps.sum()))


def _fits_poorly(model: FittedModel, eta: Floats, data: Observations) -> bool:
    """By the test of lack of fit. Without replicates, each two neighbours stand in for them."""
    residuals = measured_residuals(eta, model.likelihood, data)
    if residuals is None or is_rounding(eta, model.likelihood, data):
        return False
    test = lack_of_fit(residuals, data.settings, model.form.count)
    if test is None and len(used := model.tree.used_columns) == 1:
        test = lack_of_fit(residuals, data.X[:, used[0]].argsort().argsort() // 2, model.form.count)
    return test is not None and test.p_value < _POOR_FIT
