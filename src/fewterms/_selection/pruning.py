"""Ranking an ensemble's members, and letting only the first of them vote."""

import math
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.fitting import Effort, Optimum
from fewterms._selection.ballots import Ballot, count_ballots
from fewterms._selection.criteria import aic
from fewterms._selection.design import Design
from fewterms._selection.members import first_share
from fewterms._selection.regression import fit_columns
from fewterms._selection.screening import screen
from fewterms._selection.votes import Votes

PRUNING_KEYS = ("error", "size")
# The cost of fitting a large share of the columns grows as their cube.
_MAX_SEARCHED_COLUMNS = 200
_ENOUGH_TO_RANK = Effort(30, 1e-9)


class Ensemble(NamedTuple):
    design: Design  # with the terms that took part
    ballots: list[Ballot]


def screened(design: Design, distinct_share: float = 1.0) -> Design:
    """For a search on AIC, which fits the noise if it has as many columns as distinct rows.

    Only n / log n columns then take part. A member sees `distinct_share` of the rows.
    """
    rows = min(design.observations, len(design.y))
    is_wide = len(design.columns) >= distinct_share * rows
    capacity = int(rows / math.log(max(rows, 2))) if is_wide else _MAX_SEARCHED_COLUMNS
    return screen(design, min(capacity, _MAX_SEARCHED_COLUMNS))


def pruned_votes(ensemble: Ensemble, keep: float, prune_by: str) -> Votes:
    design, ballots = ensemble
    models = [tuple(ballot.held.tolist()) for ballot in ballots]
    baseline = _refit(design, ())
    losses = {model: _refit(design, model).loss for model in set(models)}
    misfits = 2 * (np.array([losses[model] for model in models]) - baseline.loss)
    widths = np.array([design.widths[ballot.held].sum() for ballot in ballots])
    widths *= design.likelihood.contrasts(design.data).shape[1]
    criteria = misfits + aic(design).column_cost * widths
    return prune(ensemble, criteria, misfits, keep, prune_by)


def prune(
    ensemble: Ensemble, criteria: Floats, misfits: Floats, keep: float, prune_by: str
) -> Votes:
    """The worst-fitting members go first: a member lets in too much, and they are the leanest."""
    design, ballots = ensemble
    widths = np.array([design.widths[ballot.held].sum() for ballot in ballots])
    kept = first_share(-misfits if prune_by == "error" else widths, keep)
    facts = {
        "criterion": criteria,
        "error": _unexplained(design, misfits),
        "kept": np.isin(np.arange(len(ballots)), kept),
    }
    return count_ballots(design, ballots, kept)._replace(member_facts=facts)


def _refit(design: Design, terms: tuple[int, ...]) -> Optimum:
    """On all the rows and without a penalty, so that members of any kind can be compared."""
    columns = design.columns[design.columns_of(np.array([0, *terms]))].T
    return fit_columns(columns, design.data, design.likelihood, _ENOUGH_TO_RANK)


def _unexplained(design: Design, misfits: Floats) -> Floats:
    """Each member's deviance as a share of the deviance without any selected term."""
    if design.likelihood.has_scale:
        return np.exp(misfits / design.observations)
    baseline = _refit(design, ())
    likelihood = baseline.likelihood
    if design.row_groups is None:  # The misfits are at the design's dispersion, not the baseline's.
        likelihood = design.likelihood.fitted_to(baseline.eta, design.data)
    deviance = float(design.weights @ likelihood.deviances(baseline.eta, design.data))
    return np.maximum(1 + misfits / max(deviance, 1e-300), 0)
