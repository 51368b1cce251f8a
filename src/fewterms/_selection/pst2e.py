"""The published ensemble: AIC members, pruned, and their votes averaged."""

import math

import numpy as np

from fewterms._arrays import Floats
from fewterms._kernels.selection.stepwise import Stepping
from fewterms._selection.anchoring import search_problem
from fewterms._selection.criteria import aic
from fewterms._selection.design import Design
from fewterms._selection.members import MAX_TRIES, Members, first_share, grow_members
from fewterms._selection.regression import fit_columns
from fewterms._selection.screening import screen
from fewterms._selection.tasks import Runner
from fewterms._selection.votes import Votes, held_labels, kept_mask

# A step tries groups of up to half of the columns, at a cost that grows as their cube.
_MAX_COLUMNS = 200


def pst2e_votes(
    design: Design, count: int, kappa: float, keep: float, prune_by: str, runner: Runner
) -> Votes:
    design = screen(design, _capacity(design))
    criterion = aic(design)
    stepping = Stepping(float(kappa), MAX_TRIES, shortlist=len(design.labels))
    problem = search_problem(design, criterion, runner)
    members = grow_members(problem, criterion, stepping, count, runner)
    # The worst-fitting members go first: AIC lets in too much, and they are the leanest.
    order = -members.misfit if prune_by == "error" else members.held @ design.widths
    kept = first_share(order, keep)
    facts = {
        "criterion": members.criterion,
        "error": _unexplained(design, members),
        "kept": kept_mask(kept, members),
    }
    importances = members.held[kept, 1:].mean(axis=0)
    return Votes(design.labels, importances, held_labels(design, members), facts)


def diversity(votes: Votes) -> float:
    """The variance between members of the vote for a term, averaged over the terms."""
    count = len(votes.members)
    shares = np.bincount(np.concatenate(votes.members)) / count
    return float(shares @ (1 - shares) * count / max(count - 1, 1) / len(votes.labels))


def strength(votes: Votes) -> float:
    """How much better than the empty model's the members' AIC is, on average."""
    return float(-votes.member_facts["criterion"].mean())


def _capacity(design: Design) -> int:
    """With as many columns as rows AIC fits the noise, so only n / log n of them take part."""
    count = min(design.observations, len(design.y))
    wide = len(design.columns) >= count
    return min(_MAX_COLUMNS, int(count / math.log(count))) if wide else _MAX_COLUMNS


def _unexplained(design: Design, members: Members) -> Floats:
    """Each member's deviance as a share of the deviance without any selected term."""
    if design.likelihood.has_scale:
        return np.exp(members.misfit / design.observations)
    baseline = fit_columns(design.columns[: design.starts[1]].T, design.data, design.likelihood)
    deviance = float(design.weights @ baseline.likelihood.deviances(baseline.eta, design.data))
    return np.maximum(1 + members.misfit / max(deviance, 1e-300), 0)
