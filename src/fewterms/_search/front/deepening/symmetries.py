"""Reading from a close approximation's slopes which columns act only together.

If doubling one column does what halving another does, the law holds only their product. The slopes
are a guess's, so the view is a guess too, and costs no more than a search that finds nothing.
"""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.building import applied, number, power_product
from fewterms._expression.evaluation import evaluate
from fewterms._expression.tree import Tree
from fewterms._search.front.breeding.views import View

_STEP = 1e-5
_RELATIVE_POWERS = (1, -1, 2, -2)
# An elasticity that varies by a tenth of this is as doubtful as a match that is a tenth off.
_USUAL_SPREAD = 0.2


class _Group(NamedTuple):
    tree: Tree
    values: Floats
    elasticities: Floats  # d log|y| / d log|group|, in each row


class _Reduction(NamedTuple):
    """One group goes, but for a power of it in the factor; another may take it in."""

    mismatch: float
    gone: int
    exponent: float
    changed: dict[int, _Group]


def symmetric_view(approximation: Tree, X: Floats, tolerance: float) -> View:
    factor, columns = View.whole(X.shape[1])
    groups = {
        at: _Group(tree, X[:, at], _elasticities(approximation, X, at))
        for at, tree in enumerate(columns)
    }
    while len(groups) > 1:
        fitting = [each for each in _reductions(groups) if each.mismatch < tolerance]
        if not fitting:
            break
        best = min(fitting, key=lambda each: each.mismatch)
        factor = applied(
            "mul", factor, power_product([groups.pop(best.gone).tree], [best.exponent])
        )
        groups |= best.changed
    return View(factor, tuple(group.tree for group in groups.values()))


def _elasticities(tree: Tree, X: Floats, at: int) -> Floats:
    stretch = _STEP * (np.arange(X.shape[1]) == at)
    above, below = (evaluate(tree, X * (1 + sign * stretch)) for sign in (1, -1))
    return np.nan_to_num((above - below) / (above + below) / _STEP)


def _typical(values: Floats) -> float:
    """Above the median, since over decades a term may show in few of the rows."""
    return float(np.sort(np.abs(values))[int(0.8 * len(values))])


def _power(elasticities: Floats) -> tuple[float, float]:
    """The nearest multiple of a half, and how far off it is."""
    exponent = round(2 * float(np.median(elasticities))) / 2
    return exponent, _typical(elasticities - exponent)


def _reductions(groups: dict[int, _Group]) -> Iterator[_Reduction]:
    for at, group in groups.items():
        exponent, miss = _power(group.elasticities)
        yield _Reduction(miss / _USUAL_SPREAD, at, exponent, {})
    for (at, kept), (other, gone) in permutations(groups.items(), 2):
        spread = _typical(gone.elasticities - np.median(gone.elasticities))
        for power in _RELATIVE_POWERS if spread else ():
            exponent, miss = _power(gone.elasticities - power * kept.elasticities)
            tree = applied("mul", kept.tree, applied("pow", gone.tree, number(power)))
            product = _Group(tree, kept.values * gone.values**power, kept.elasticities)
            # Of two ways to write one law, that with the plainer factor.
            yield _Reduction(miss / spread * (1 + abs(exponent)), other, exponent, {at: product})
        slopes, others = kept.elasticities / kept.values, gone.elasticities / gone.values
        for name, sign in (("add", 1), ("sub", -1)) if spread else ():
            values = kept.values + sign * gone.values
            total = _Group(applied(name, kept.tree, gone.tree), values, slopes * values)
            mismatch = _typical((others - sign * slopes) * gone.values) / spread
            yield _Reduction(mismatch, other, 0.0, {at: total})
