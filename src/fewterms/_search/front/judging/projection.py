"""Short sums that follow a reference model as closely as their length allows.

This is projection predictive selection (Piironen, Paasiniemi and Vehtari, 2020). The sums take on
the reference's shrinkage, and its smooth values show which terms matter better than the rows do.
"""

from collections.abc import Iterator

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.tree import Tree
from fewterms._search.front.judging.additive import relevance_order
from fewterms._search.front.judging.terms import Dictionary, weighted_sum

_MOST_TERMS = 12
_MOST_CURVED_COLUMNS = 10
_DEPENDENT = 1e-9


def projections(dictionary: Dictionary, target: Floats, weights: Floats) -> Iterator[Tree]:
    """Ever longer sums of standard columns, fitted to `target` at the first of the points."""
    weights = np.where(np.isfinite(target), weights, 0.0)
    weights, target, points = weights / weights.sum(), np.nan_to_num(target), len(target)
    lines = np.array([term.values[:points] for term in dictionary.scales[0]]).T
    lines = (lines - weights @ lines) / np.maximum(lines.std(axis=0), 1e-300)
    order = relevance_order(lines, _standard(target, weights), weights)[:_MOST_CURVED_COLUMNS]
    terms = dictionary.printable(order.tolist())
    values = np.array([term.values[:points] for term in terms]).T
    centres, roots = weights @ values, np.sqrt(weights)[:, None]
    columns = (values - centres) * roots
    left = np.column_stack([columns, _standard(target, weights)[:, None] * roots])
    least, chosen = _DEPENDENT * np.sum(left**2, axis=0), []
    # A term's constant and its two operators are printed too.
    sizes = np.array([len(term.nodes) + 3 for term in terms])
    for _ in range(_MOST_TERMS):
        squares = np.einsum("ij,ij->j", left, left)
        squares[~(squares > least)] = np.inf
        gains = np.nan_to_num((left[:, -1] @ left[:, :-1]) ** 2 / squares[:-1] / sizes)
        if squares[-1] == np.inf or not gains.any():
            return
        chosen.append(best := int((gains / gains.max()).round(6).argmax()))
        left -= np.outer(left[:, best], left[:, best] @ left / squares[best])
        slopes = np.linalg.lstsq(columns[:, chosen], (target - weights @ target) * roots[:, 0])[0]
        intercept = weights @ target - slopes @ centres[chosen]
        yield weighted_sum([terms[at] for at in chosen], slopes, intercept)


def _standard(values: Floats, weights: Floats) -> Floats:
    values = values - weights @ values
    return values / np.abs(values).max(initial=1e-300)
