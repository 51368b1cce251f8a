"""A listed formula's last touches: converged, with round coefficients snapped."""

from collections.abc import Iterator

import numpy as np

from fewterms._expression.evaluation import evaluate
from fewterms._expression.simplify import expand
from fewterms._expression.tree import Tree
from fewterms._model.fitting import THOROUGH, Effort, polish
from fewterms._model.form import Form
from fewterms._model.rounding import rounded
from fewterms._search.front.judging.assessment import Assessment
from fewterms._search.front.judging.finishing import Judge
from fewterms._search.front.judging.snapping import Proposer, round_values, snap, unit_free_values
from fewterms._search.front.problem import Problem

_FOR_OTHERS = Effort(10, 1e-8)
_EXACT_DIGITS = 1e-13
# Shrinkage that costs less log-likelihood than one standard error's move is not worth a caveat.
_NEGLIGIBLE_SHRINKAGE = 0.5


def finalised(judged: Assessment, judge: Judge, *, is_leading: bool) -> Assessment:
    """A given formula stays as it was written."""
    if judged.proposal.origin.is_given or judged.proposal.origin.is_final:
        return judged
    form, problem = judged.form, judge.problem
    if is_leading:
        form = snap(
            form, problem.data, problem.likelihood, unit_free_values, judge.settings.operators
        )
    form = _final_form(form, judge, THOROUGH if is_leading else _FOR_OTHERS)
    if (
        np.array_equal(form.tree.values, judged.form.tree.values)
        and not judged.proposal.is_shrunken
    ):
        return judged
    final = judge.assess(judged.proposal._replace(form=form, is_shrunken=False))
    if judged.proposal.is_shrunken and not final.gain - judged.gain < _NEGLIGIBLE_SHRINKAGE:
        return judged
    return final if final.is_eligible and form.tree.size <= judged.form.tree.size else judged


def is_exact(form: Form, problem: Problem) -> bool:
    predictions = evaluate(form.mean_tree(problem.likelihood), problem.data.X)
    is_close = (
        problem.working.mean_square(problem.data.y - predictions) <= problem.data.resolution**2
    )
    return problem.likelihood.has_scale and is_close


def _round_values(form: Form, judge: Judge) -> Proposer:
    """A constant that is known to carry a unit stays a constant, so that the unit is printed."""
    if (units := judge.settings.units) is None:
        return round_values

    def propose(tree: Tree, node: int, error: float) -> Iterator[float]:
        formula = form.with_tree(tree).mean_tree(judge.problem.likelihood)
        if formula.constant_nodes[tree.constant_nodes == node][0] not in units.carriers(formula):
            yield from round_values(tree, node, error)

    return propose


def _final_form(form: Form, judge: Judge, effort: Effort) -> Form:
    problem, operators = judge.problem, judge.settings.operators
    data, likelihood = problem.data, problem.likelihood
    form, _ = polish(form, data, likelihood, effort)
    if was_exact := is_exact(form, problem):
        # 3*(T - 290) + 870 is 3*T. With noise, the origin keeps the constants short and apart.
        flat = form.with_tree(expand(form.tree, operators))
        plain = snap(flat, data, likelihood, unit_free_values, operators)
        if plain.tree.size < form.tree.size and is_exact(plain, problem):
            form = plain
    snapped = snap(form, data, likelihood, _round_values(form, judge), operators)
    if snapped is not form:
        form, _ = polish(snapped, data, likelihood, effort)
    return exact_digits(form, problem) if was_exact else form


def exact_digits(form: Form, problem: Problem) -> Form:
    """An exact fit without the digits that are only rounding: 2, not 2.0000000000000013."""
    tolerance = _EXACT_DIGITS * problem.null_information**-0.5
    return rounded(form, problem.data.X, problem.likelihood, tolerance)
