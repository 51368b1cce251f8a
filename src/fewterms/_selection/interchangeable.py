"""Near-duplicate terms, whose votes split between them."""

import numpy as np

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import row_chunks
from fewterms._selection.design import Design

MIN_CORRELATION = 0.95
# Comparing all pairs of a wide table would cost more than the selection itself.
_COLUMNS_COMPARED = 200


def find_interchangeable(design: Design, importances: Floats) -> list[Ints]:
    """Sets of labels: a leader, then the less important terms that correlate with it.

    `importances` is indexed by label. Wider terms are compared by their canonical correlations.
    """
    terms = 1 + np.argsort(-importances[design.labels].round(9), kind="stable")
    leaders = terms[: 1 + np.searchsorted(design.widths[terms].cumsum(), _COLUMNS_COMPARED)]
    alike = _shared_variance(design, leaders) >= MIN_CORRELATION**2
    unclaimed = np.arange(len(design.widths)) > 0
    sets = []
    for row in np.flatnonzero(alike.sum(axis=1) > 1):
        found = terms[(alike[row] & unclaimed)[terms]]
        if unclaimed[leaders[row]] and len(found) > 1:
            unclaimed[found] = False
            sets.append(design.labels[found - 1])
    return sets


def pool_votes(importances: Floats, sets: list[Ints]) -> Floats:
    """Give each leader its set's votes. The others keep those that they must share with it."""
    pooled = importances.copy()
    for labels in sets:
        pooled[labels] = np.maximum(importances[labels] + importances[labels[0]] - 1, 0)
        pooled[labels[0]] = min(importances[labels].sum(), 1)
    return pooled


def _shared_variance(design: Design, leaders: Ints) -> Floats:
    """Leaders by all terms: the mean squared canonical correlation."""
    chosen, widths = design.columns_of(leaders), design.widths[leaders]
    correlation = np.zeros((len(chosen), len(design.columns)))
    for chunk in row_chunks(len(design.y), len(chosen)):
        columns = design.columns[:, chunk]
        correlation += (columns[chosen] * (design.weights[chunk] / design.observations)) @ columns.T
    shared = np.square(correlation, out=correlation)
    if design.widths.max() == 1:
        return shared
    shared = np.add.reduceat(shared, widths.cumsum() - widths, axis=0)
    shared = np.add.reduceat(shared, design.starts[:-1], axis=1)
    return shared / np.maximum(widths[:, None], design.widths)
