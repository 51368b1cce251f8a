"""Fixing constants at zero, whole numbers and simple fractions where the data cannot object."""

from collections.abc import Callable, Iterator

import numpy as np

from fewterms._expression.simplify import simplify
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CODES, NUMBER
from fewterms._model.curvature import Curvature, standard_errors
from fewterms._model.fitting import QUICK, polish
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations

# Given the tree, a constant's node and its standard error: the values to try, simplest first.
Proposer = Callable[[Tree, int, float], Iterator[float]]

_MOST_STANDARD_ERRORS = 2.0
_MOST_TRIES = 2

# The largest standard error at which a fraction with each denominator is still a finding. A
# coefficient is round only in some units, so a chance match has to be rare.
_EXPONENT_ERRORS = {1: 0.5, 2: 0.2, 3: 0.02, 4: 0.01}
_COEFFICIENT_ERRORS = {1: 0.01, 2: 0.002, 3: 0.0005, 4: 0.0005}
_LARGEST_COEFFICIENT = 100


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
