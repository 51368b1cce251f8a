"""Finding formulas under the user's constraints, which breeding knows nothing of.

The best formulas of the free search are mended. If that costs much, a second search is bred on
the rows as they would be if the best formula were monotone.
"""

from dataclasses import replace

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.evaluation import evaluate
from fewterms._expression.tree import Tree
from fewterms._model.constraints.demands import Demands
from fewterms._model.constraints.monotone import Monotone
from fewterms._model.odds import DECISIVE
from fewterms._running.progress import Clock
from fewterms._search.front.breeding.archipelago import search
from fewterms._search.front.judging.assessment import Assessment
from fewterms._search.front.judging.criteria.evidence import log_evidence
from fewterms._search.front.judging.finishing import Judge, distinct
from fewterms._search.front.proposal import UNCONSTRAINED_ORIGIN, Proposal

_MENDED = 12
_AFFORDABLE_NATS = 2.0
_GRID = np.linspace(0, 1, 33)


def obeying(
    bred: list[Assessment], judge: Judge, chances: Floats, clock: Clock
) -> list[Assessment]:
    """Best first. The best free formula leads, unable to win, if it is decisively better."""
    if not bred or (demands := judge.settings.demands) is None:
        return bred
    is_current = bred[0].problem.likelihood is judge.problem.likelihood
    proposals = [each.proposal if is_current else judge.refitted(each.proposal) for each in bred]
    free = judge.assess(proposals[0])
    found = judge.admitted(proposals[:_MENDED])
    found += [each for each in map(judge.assess, proposals[_MENDED:]) if each.is_eligible]
    if _cost(free, found) > _AFFORDABLE_NATS and not clock.must_stop():
        again = _bred_on_monotone_rows(free, found, demands, chances, clock)
        found += judge.admitted([*again, *map(judge.refitted, again)])
    found = distinct(found[place] for place in judge.order(found)) if found else []
    if _cost(free, found) < DECISIVE:
        return found
    return [judge.assess(barred(free, free.objection)), *found]


def barred(judged: Assessment, objection: str) -> Proposal:
    return judged.proposal._replace(
        origin=UNCONSTRAINED_ORIGIN, code_length=judged.code_length, objection=objection
    )


def _cost(free: Assessment, found: list[Assessment]) -> float:
    """The evidence that obeying loses. The constant always obeys."""
    return log_evidence(free) - max([0.0, *map(log_evidence, found)])


def _bred_on_monotone_rows(
    free: Assessment, found: list[Assessment], demands: Demands, chances: Floats, clock: Clock
) -> list[Proposal]:
    problem, settings = free.problem, free.settings._replace(demands=None)
    constraints = demands.monotone(problem.bounded[0].box)
    best, *known = (each.form.bred_tree(problem.likelihood) for each in (free, *found))
    changes = sum(_isotonic_changes(best, problem.data.X, each) for each in constraints)
    if not np.any(changes):
        return []
    moved = replace(problem, working=replace(problem.working, y=problem.working.y + changes))
    trees = search(moved, chances, known, settings, clock)
    return [each.proposal for each in Judge(moved, settings).bred(trees[: 2 * _MENDED], clock)]


def _isotonic_changes(formula: Tree, X: Floats, constraint: Monotone) -> Floats:
    """At each row, from the formula to the nearest monotone curve along that row's line."""
    from scipy.optimize import isotonic_regression

    x, changes = X[:, constraint.column], np.zeros(len(X))
    grid, moved = np.quantile(x, _GRID), np.arange(X.shape[1]) == constraint.column
    curves = np.array([evaluate(formula, np.where(moved, at, X)) for at in grid]).T
    for row, curve in enumerate(curves):
        nearest = isotonic_regression(curve, increasing=constraint.direction > 0).x
        changes[row] = np.interp(x[row], grid, nearest - curve)
    return changes
