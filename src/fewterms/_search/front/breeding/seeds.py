"""Skeletons that a search starts from: the constant, linear models, power laws and guesses."""

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.algebra import Call, Factor, Sum, Term
from fewterms._expression.simplify import NAMED_POWERS, as_sum
from fewterms._expression.tree import Node, Tree
from fewterms._kernels.front.skeleton import ADD, DIV, MUL, POW
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE
from fewterms._model.observations import Observations

CONSTANT_SKELETON = Tree.of([(CONSTANT, 1.0)])

_MOST_TERMS = 12
_DEPENDENT = 1e-10


def _forward_selection(X: Floats, y: Floats, weights: Floats, most: int) -> list[int]:
    """Columns in the order in which they most improve a least-squares fit."""
    table = np.column_stack([X, y])
    table = (table - weights @ table) * np.sqrt(weights)[:, None]
    least = _DEPENDENT * (table**2).sum(axis=0)
    chosen = []
    for _ in range(min(most, _MOST_TERMS)):
        squares = (table**2).sum(axis=0)
        squares[squares <= least] = np.inf
        gains = (table[:, -1] @ table[:, :-1]) ** 2 / squares[:-1]
        if squares[-1] == np.inf or not gains.any():
            break
        # Rounded, so that the first of two copies of a column is taken on every machine.
        column = int((gains / gains.max()).round(9).argmax())
        chosen.append(column)
        table -= np.outer(table[:, column], table[:, column] @ table / squares[column])
    return chosen


def _least_squares(X: Floats, y: Floats, weights: Floats) -> Floats:
    """The intercept, then the slopes."""
    roots = np.sqrt(weights)
    return np.linalg.lstsq(np.column_stack([roots, X * roots[:, None]]), y * roots)[0]


def linear_skeletons(rows: Observations, most_terms: int) -> list[Tree]:
    """The path of forward selection, fitted."""
    order = _forward_selection(rows.X, rows.y, rows.relative_weights, most_terms)
    skeletons = []
    for count in range(1, len(order) + 1):
        intercept, *slopes = _least_squares(rows.X[:, order[:count]], rows.y, rows.relative_weights)
        nodes = [(CONSTANT, intercept)]
        for column, slope in zip(order, slopes, strict=False):
            nodes += [(VARIABLE + column, slope), (ADD, 1.0)]
        skeletons.append(Tree.of(nodes))
    return skeletons


def power_law_skeletons(rows: Observations, most_factors: int) -> list[Tree]:
    """The same path on the logarithms, where they exist."""
    positive = np.flatnonzero(rows.X.min(axis=0) > 0)
    kept = rows.y * np.sign(rows.relative_weights @ rows.y) > 0
    if kept.mean() < 0.8:
        return []
    X, y = np.log(rows.X[kept][:, positive]), np.log(np.abs(rows.y[kept]))
    weights = rows.relative_weights[kept] * np.abs(rows.y[kept])
    weights /= weights.sum()
    order = _forward_selection(X, y, weights, most_factors)
    skeletons = []
    for count in range(1, len(order) + 1):
        exponents = _least_squares(X[:, order[:count]], y, weights)[1:]
        factors = [
            [(VARIABLE + int(positive[column]), 1.0), (CONSTANT, exponent), (POW, 1.0)]
            for column, exponent in zip(order, exponents, strict=False)
        ]
        skeletons.append(Tree.of(_joined(factors, MUL)))
    return skeletons


def skeleton_of(tree: Tree) -> Tree:
    """The skeleton that holds a formula. The search ignores one that it could not have bred."""
    return Tree.of(_sum(as_sum(tree)))


def _joined(parts: list[list[Node]], code: int) -> list[Node]:
    return parts[0] + [node for part in parts[1:] for node in (*part, (code, 1.0))]


def _sum(total: Sum) -> list[Node]:
    return _joined([_term(term) for term in total.terms], ADD)


def _term(term: Term) -> list[Node]:
    above = [_factor(each) for each in term.factors if each.exponent.value >= 0]
    below = [_factor(each) for each in term.factors if each.exponent.value < 0]
    nodes = _joined([_joined(above or [[(CONSTANT, 1.0)]], MUL), *below], DIV)
    return [*nodes[:-1], (nodes[-1][0], term.coefficient.value)]


def _factor(factor: Factor) -> list[Node]:
    """The base to the exponent's magnitude."""
    base, exponent = factor.base, abs(factor.exponent.value)
    if isinstance(base, Call):
        nodes = [*(node for each in base.arguments for node in _sum(each)), (CODES[base.name], 1.0)]
    else:
        nodes = _sum(base) if isinstance(base, Sum) else [(VARIABLE + base, 1.0)]
    named = [(CODES[name], 1.0) for name, power in NAMED_POWERS.items() if power == exponent]
    return nodes if exponent == 1 else nodes + (named or [(CONSTANT, exponent), (POW, 1.0)])
