"""Choosing the lasso's penalty by cross-validation."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from fewterms._common.arrays import Floats
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._selection.design import Design
from fewterms._selection.lasso import Lasso, predictor_count
from fewterms._selection.resampling import Resampler, has_target, resampled

_FOLDS = 5
# As shares of the penalty at which the first column enters.
_PENALTIES = np.geomspace(1, 1e-3, 25)
# Small penalties cost the most, so the descent ends after this many that are no better.
_PATIENCE = 4


def cross_validated_penalty(
    design: Design,
    resampler: Resampler,
    random: Generator,
    leniency: Floats | float = 1.0,
    *,
    above_chance: bool = False,
) -> float:
    """The one with the least loss of all the held-out predictions together.

    With `above_chance` it is no less than the typical pull of a column of noise.
    """
    penalties = Lasso(design, leniency).largest_penalty * _PENALTIES
    folds = resampler.split(_FOLDS, random)
    trainings = [resampled(design, np.delete(folds, k, axis=0).sum(axis=0)) for k in range(_FOLDS)]
    usable = [
        k
        for k, rest in enumerate(trainings)
        if folds[k].any() and has_target(rest) and predictor_count(rest) == predictor_count(design)
    ]
    if len(usable) < 2:
        return float(penalties[0])
    # Neighbouring penalties give similar fits, so one Newton step follows the path closely.
    paths = [Lasso(trainings[k], leniency).path(penalties, rounds=1) for k in usable]
    fold_of, rows = np.nonzero(folds[usable])
    held_out = replace(design.data.take(rows), weights=folds[usable][fold_of, rows])
    losses: list[float] = []
    for penalty, *fits in zip(penalties, *paths, strict=True):
        eta = (np.swapaxes(fits, 1, 2) @ design.columns)[fold_of, :, rows].T.ravel()
        with np.errstate(all="ignore"):
            likelihood = design.likelihood.fitted_to(eta, held_out)
            if above_chance and losses and penalty < _chance_pull(likelihood, eta, held_out):
                break
            losses.append(round(likelihood.loss(eta, held_out), 6))
        if len(losses) - np.argmin(losses) > _PATIENCE:
            break
    return float(penalties[np.argmin(losses)])


def _chance_pull(likelihood: Likelihood, eta: Floats, data: Observations) -> float:
    """The standard deviation of the loss's slope in such a column: noise / sqrt(n), for example."""
    quadratic = likelihood.expand(eta, data)
    squares = quadratic.scores.reshape(-1, len(data.y)) ** 2 / data.weights
    total = quadratic.weights.sum() if likelihood.has_scale else data.count
    return float(np.sqrt(squares.sum(axis=1).mean()) / total)
