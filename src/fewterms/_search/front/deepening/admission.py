"""How a formula from deepening joins those that were bred."""

from collections.abc import Sequence

import numpy as np

from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CONSTANT, NUMBER
from fewterms._model.constraints.poles import poles
from fewterms._model.form import Form
from fewterms._running.progress import Clock
from fewterms._search.front.judging.assessment import Assessment
from fewterms._search.front.judging.criteria.evidence import log_evidence
from fewterms._search.front.judging.finishing import Judge
from fewterms._search.front.proposal import EXACT_ORIGIN, SEARCH_ORIGIN, Proposal

# A pole needs far better odds than a choice between two bounded formulas: 20,000 to 1.
_POLE_NATS = 10.0
# Nearer to a law's loss than this factor, least squares cannot be trusted to prefer the law.
_CLEARLY_WORSE = 100.0


def with_law(law: Tree, trees: Sequence[Tree], judge: Judge, clock: Clock) -> list[Assessment]:
    """An exact law, and the shorter approximations to it among the standard `trees`."""
    form = Form(_with_free_carriers(law, judge), is_mean=judge.problem.likelihood.breeds_means)
    exact = judge.assess(Proposal(form, EXACT_ORIGIN, has_pole=True))
    return [exact] + [
        each
        for each in judge.bred(trees, clock, tidy=False)
        if each.form.tree.size < law.size and each.loss > _CLEARLY_WORSE * exact.loss
    ]


def _with_free_carriers(law: Tree, judge: Judge) -> Tree:
    """A number that carries a unit is round only by chance, and is listed among the constants."""
    codes, units = law.codes.copy(), judge.settings.units
    for node in units.carriers(law) if units else ():
        codes[node] = CONSTANT if codes[node] == NUMBER else codes[node]
    return Tree(codes, law.values)


def with_pole(tree: Tree, bred: list[Assessment], judge: Judge) -> list[Assessment]:
    """`bred`, after a formula that breaks the box rule if the rows establish it.

    A spike at one wild row is likely too. But it makes a formula longer, and lies among the rows.
    Noisy rows on both sides of a pole cannot tell it from a steep turn, which does not blow up.
    """
    problem = judge.problem
    form = Form(tree, is_mean=problem.likelihood.breeds_means)
    proposal = judge.refitted(Proposal(form, SEARCH_ORIGIN))
    if not bred or judge.assess(proposal).is_eligible:
        return bred
    X = problem.data.X
    among_rows = problem.bounded[0]._replace(box=np.array([X.min(axis=0), X.max(axis=0)]))
    if tree.size >= bred[0].form.tree.size and among_rows.violation(proposal.form.tree):
        return bred
    if not all(each.side for each in poles(proposal.form.tree, X, among_rows.box)):
        return bred
    least = max(map(log_evidence, bred)) + _POLE_NATS
    admitted = judge.admitted([proposal._replace(has_pole=True)])
    return [each for each in admitted if log_evidence(each) > least] + bred
