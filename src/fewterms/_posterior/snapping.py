"""A listed formula's last touches: converged, with constants snapped to simple fractions."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from fewterms._expression.simplify import expand, simplify
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import CODES, NUMBER
from fewterms._model.curvature import Curvature, standard_errors
from fewterms._model.fitting import QUICK, THOROUGH, Effort, polish
from fewterms._model.form import Form, FormOnRows, rounded
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._posterior.assessment import Assessment
from fewterms._posterior.problem import Problem

# Given the tree, a constant's node and its standard error: the values to try, simplest first.
Proposer = Callable[[Tree, int, float], Iterator[float]]

_MOST_STANDARD_ERRORS = 2.0
_MOST_TRIES = 2

# The largest standard error at which a fraction with each denominator is still a finding. A
# coefficient is round only in some units, so a chance match has to be rare.
_EXPONENT_ERRORS = {1: 0.5, 2: 0.2, 3: 0.02, 4: 0.01}
_COEFFICIENT_ERRORS = {1: 0.01, 2: 0.002, 3: 0.0005, 4: 0.0005}
_LARGEST_COEFFICIENT = 100

_FOR_OTHERS = Effort(10, 1e-8)
_EXACT_DIGITS = 1e-13
# Shrinkage that costs less log-likelihood than one standard error's move is not worth a caveat.
_NEGLIGIBLE_SHRINKAGE = 0.5


def _fractions(value: float, error: float, limits: dict[int, float]) -> Iterator[float]:
    return (round(value * below) / below for below, limit in limits.items() if error <= limit)


def unit_free_values(tree: Tree, node: int, error: float) -> Iterator[float]:
    """Zero, and simple exponents: these mean the same in any units."""
    if node + 1 < tree.size and tree.codes[node + 1] == CODES["pow"]:
        yield from _fractions(tree.values[node], error, _EXPONENT_ERRORS)
    elif tree.size > 1:
        yield 0.0


def round_values(tree: Tree, node: int, error: float) -> Iterator[float]:
    if abs(tree.values[node]) <= _LARGEST_COEFFICIENT:
        yield from filter(None, _fractions(tree.values[node], error, _COEFFICIENT_ERRORS))


def snap(
    form: Form,
    data: Observations,
    likelihood: Likelihood,
    propose: Proposer,
    operators: tuple[str, ...],
) -> Form:
    """The polished form, with one constant after another fixed and the others refitted."""
    tree = form.tree
    eta, slopes = FormOnRows(form, data.X, likelihood).at()
    likelihood = likelihood.fitted_to(eta, data)
    freedom = max(data.count - slopes.shape[1], 1.0)
    root = Curvature.of(slopes, likelihood.expand(eta, data)).root
    errors = standard_errors(root) * np.sqrt(data.count / freedom)
    options = [
        (abs(value - tree.values[node]) / error, node, value)
        for node, error in zip(tree.constant_nodes.tolist(), errors, strict=True)
        for value in propose(tree, node, error)
        if abs(value - tree.values[node]) < _MOST_STANDARD_ERRORS * error
    ]
    simplest = {node: (distance, node, value) for distance, node, value in reversed(options)}
    # The likelihood ratio at which a t test would object.
    allowance = data.count / 2 * np.log1p(_MOST_STANDARD_ERRORS**2 / freedom)
    for _, node, value in sorted(simplest.values())[:_MOST_TRIES]:
        fixed = Tree(tree.codes.copy(), tree.values.copy())
        fixed.codes[node], fixed.values[node] = NUMBER, value
        snapped, loss = polish(form.with_tree(simplify(fixed, operators)), data, likelihood, QUICK)
        has_fewer = len(snapped.tree.constant_nodes) < len(tree.constant_nodes)
        if has_fewer and loss <= likelihood.loss(eta, data) + allowance:
            return snap(snapped, data, likelihood, propose, operators)
    return form


def finalised(scored: Assessment, *, is_leading: bool) -> Assessment:
    """A given formula stays as it was written."""
    origin = scored.proposal.origin
    if origin.is_given or origin.is_final:
        return scored
    form, problem, operators = scored.form, scored.problem, scored.settings.operators
    if is_leading:
        form = snap(form, problem.data, problem.likelihood, unit_free_values, operators)
    form = _final_form(form, scored, THOROUGH if is_leading else _FOR_OTHERS)
    if (
        np.array_equal(form.tree.values, scored.form.tree.values)
        and not scored.proposal.is_shrunken
    ):
        return scored
    final = replace(scored, proposal=scored.proposal._replace(form=form, is_shrunken=False))
    if scored.proposal.is_shrunken:
        # Under separation a constant runs off for next to no gain.
        moves = (final.eta - scored.eta)[: len(problem.anchor)] ** 2 * problem.null_information
        if not max(final.gain - scored.gain, moves.max()) < _NEGLIGIBLE_SHRINKAGE:
            return scored
    return final if final.is_eligible and form.tree.size <= scored.form.tree.size else scored


def is_exact(form: Form, problem: Problem) -> bool:
    data, likelihood = problem.data, problem.likelihood
    if not likelihood.admits_exact_laws(data):
        return False
    predictions = numpy_values(form.mean_tree(likelihood), data.X)
    return problem.working.mean_square(data.y - predictions) <= data.resolution**2


def _round_values(form: Form, scored: Assessment) -> Proposer:
    """A constant that is known to carry a unit stays a constant, so that the unit is printed."""
    if (units := scored.settings.units) is None:
        return round_values

    def propose(tree: Tree, node: int, error: float) -> Iterator[float]:
        formula = form.with_tree(tree).mean_tree(scored.problem.likelihood)
        if formula.constant_nodes[tree.constant_nodes == node][0] not in units.carriers(formula):
            yield from round_values(tree, node, error)

    return propose


def _final_form(form: Form, scored: Assessment, effort: Effort) -> Form:
    problem, operators = scored.problem, scored.settings.operators
    data, likelihood = problem.data, problem.likelihood
    form, _ = polish(form, data, likelihood, effort)
    if was_exact := is_exact(form, problem):
        # 3*(T - 290) + 870 is 3*T. With noise, the origin keeps the constants short and apart.
        flat = form.with_tree(expand(form.tree, operators))
        plain = snap(flat, data, likelihood, unit_free_values, operators)
        if plain.tree.size < form.tree.size and is_exact(plain, problem):
            form = plain
    snapped = snap(form, data, likelihood, _round_values(form, scored), operators)
    if snapped is not form:
        form, _ = polish(snapped, data, likelihood, effort)
    return exact_digits(form, problem) if was_exact else form


def exact_digits(form: Form, problem: Problem) -> Form:
    """An exact fit without the digits that are only rounding: 2, not 2.0000000000000013."""
    tolerance = _EXACT_DIGITS * problem.null_information**-0.5
    return rounded(form, form.linearised(problem.data.X, problem.likelihood)[1], tolerance)
