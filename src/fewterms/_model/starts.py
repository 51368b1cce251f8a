"""Fitting a user's own formula, whose constants may be of any size, without starting values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._expression.evaluation import evaluate
from fewterms._model.draws import WAVES, draw_starts
from fewterms._model.fitting import Effort, polish
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Likelihood
from fewterms._model.mirrors import Mirrors
from fewterms._model.observations import Observations
from fewterms._model.projection import Projection, Trials

__all__ = ["WAVES", "Solutions", "fit_from_scratch", "solve"]

_SAMPLED_ROWS = 512
_DRAWS_A_CONSTANT, _MOST_DRAWS = 60, 240
# Successive halving: the share of the draws that goes on, and the steps that it then takes.
_HEATS = ((0.2, 4), (0.06, 8), (0.02, 25))
_MOST_ROUNDS, _MOST_IDLE_ROUNDS = 12, 5
_PARENTS = 3
_PROGRESS = 1e-4  # of the error
_FINALISTS = 4
_VALLEYS, _SAME_VALLEY = 3, 1e-3  # of the error
_FOLLOWING_STEPS = 200
_SCREENING = Effort(50, 1e-6)
_SAME_LOSS = 1e-3  # nats
_PLAUSIBLE_LOSS = 1.92  # A likelihood-ratio test at 5% would not reject such constants.
_EXACT = 1e-20  # of the mean square: a smaller error is mostly rounding


class Solutions(NamedTuple):
    form: Form
    loss: float
    runners_up: list[Form]  # where other starts ended, a little less likely; the likeliest first


def fit_from_scratch(
    form: Form,
    data: Observations,
    likelihood: Likelihood,
    seed: int,
    start: Mapping[str, float] | None = None,
) -> tuple[Form, float]:
    """The most likely parameters from many starts, and their loss. The form gives the mean.

    Every start takes the values that `start` has for some of the parameters, by name.
    """
    found = solve(form, data, likelihood, seed, start)
    return found.form, found.loss


@np.errstate(all="ignore")
def solve(
    form: Form,
    data: Observations,
    likelihood: Likelihood,
    seed: int,
    start: Mapping[str, float] | None = None,
) -> Solutions:
    """As `fit_from_scratch`, with the runners-up."""
    if not len(form.owners):
        return Solutions(*polish(form, data, likelihood), [])
    rows, rng = data.sample(_SAMPLED_ROWS, seed), np.random.default_rng(seed)
    rates = rows if rows.exposure is None else replace(rows, y=rows.y / rows.exposure)
    given = np.full(len(form.parameters), np.nan)
    for number, name in enumerate(form.parameter_names):
        given[number] = (start or {}).get(name, np.nan)
    projection = Projection(form, rates)
    starts = list(_search(projection, form, rates, given, rng).parameters)
    if not likelihood.is_least_squares(data):
        # Least squares may lead where the likelihood is undefined, as to a negative count.
        drawn = draw_starts(form, rates, given, _MOST_DRAWS, rng)
        starts += [np.nan_to_num(given, nan=1.0), *_most_likely(form, drawn, rows, likelihood)]
    polished = [polish(form.with_parameters(s), rows, likelihood, _SCREENING) for s in starts]
    (best, least), *others = sorted(polished, key=lambda each: each[1])
    best, loss = polish(best, data, likelihood)
    if loss == np.inf or not np.isnan(given).all():
        return Solutions(best, loss, [])
    near = (polish(each, data, likelihood) for each, own in others if _is_runner_up(own, least))
    runners_up = [
        each.with_parameters(Mirrors(each, rows).plainest())
        for each, own in near
        if _is_runner_up(own, loss)
    ]
    return Solutions(*_plainest(best, loss, rows, data, likelihood), runners_up)


def _is_runner_up(loss: float, least: float) -> bool:
    return _SAME_LOSS < loss - least < _PLAUSIBLE_LOSS


def _plainest(
    best: Form, loss: float, rows: Observations, data: Observations, likelihood: Likelihood
) -> tuple[Form, float]:
    plain = Mirrors(best, rows).plainest()
    if np.array_equal(plain, best.parameters):
        return best, loss
    mirrored = polish(best.with_parameters(plain), data, likelihood)
    is_exact = data.mean_squared_error(evaluate(mirrored[0].tree, data.X)) < _EXACT * data.y.var()
    return mirrored if mirrored[1] < loss + _SAME_LOSS or is_exact else (best, loss)


def _search(
    projection: Projection, form: Form, rows: Observations, given: Floats, rng: np.random.Generator
) -> Trials:
    """Rounds of fresh starts and of the best with some constants drawn again, while they gain."""
    drawn = np.flatnonzero(~projection.is_linear & np.isnan(given))
    if not len(drawn):
        only = projection.solved(np.nan_to_num(given)[None])
        return projection.improved(only, _FOLLOWING_STEPS)
    count = min(_DRAWS_A_CONSTANT * (1 + len(drawn)), _MOST_DRAWS)
    best = seen = _race(projection, draw_starts(form, rows, given, count, rng))
    patience = misses = min((len(drawn) + 3) // 2, _MOST_IDLE_ROUNDS)
    for _ in range(_MOST_ROUNDS):
        starts = draw_starts(form, rows, given, count, rng)
        is_kept = _kept(drawn, starts.shape, rng)
        parents = best.parameters[rng.integers(min(_PARENTS, len(best.errors)), size=count)]
        children = _race(projection, np.where(is_kept, parents, starts))
        seen = seen.joined(children)
        has_gained = children.errors[0] < best.errors[0] * (1 - _PROGRESS) - _EXACT
        best, misses = (
            best.joined(children).best(_FINALISTS),
            patience if has_gained else misses - 1,
        )
        if not misses:
            break
    # The finalists may all lie along one valley, and hide the next one.
    valleys = seen.best(_VALLEYS, _SAME_VALLEY)
    return best.joined(valleys).best(_FINALISTS + _VALLEYS)


def _race(projection: Projection, starts: Floats) -> Trials:
    trials = projection.solved(starts)
    for share, steps in _HEATS:
        trials = projection.improved(trials.best(round(share * len(starts))), steps)
    return trials.best(_FINALISTS)


def _kept(drawn: Ints, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """All but a run of neighbours, which are likely to belong to one term."""
    firsts, lengths = rng.integers(len(drawn), size=(2, shape[0], 1))
    is_kept = np.ones(shape, dtype=bool)
    is_kept[:, drawn] = (np.arange(len(drawn)) - firsts) % len(drawn) > lengths
    return is_kept


def _most_likely(form: Form, starts: Floats, rows: Observations, likelihood: Likelihood) -> Floats:
    predictor = FormOnRows(form, rows.X, likelihood)
    losses = [likelihood.loss(predictor.at(start)[0], rows) for start in starts]
    return starts[np.argsort(losses)[:_FINALISTS]]
