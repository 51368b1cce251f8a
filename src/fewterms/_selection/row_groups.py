"""Rows that belong together, such as one subject's visits, carry less than their number."""

import numpy as np

from fewterms._arrays import Floats, Ints
from fewterms._selection.design import standardise


def intraclass_correlation(values: Floats, weights: Floats, groups: Ints) -> float:
    """The share of the variance that lies between groups, by one-way analysis of variance."""
    values = values.copy()
    standardise(values[None, :], weights)
    sizes = np.bincount(groups, weights)
    total, count = sizes.sum(), np.count_nonzero(sizes)
    means = np.bincount(groups, weights * values) / np.where(sizes > 0, sizes, 1)
    if total <= count:
        return 0.0
    between = sizes @ means**2 / (count - 1)
    within = weights @ (values - means[groups]) ** 2 / (total - count)
    if between <= within:
        return 0.0
    typical_size = (total - sizes @ sizes / total) / (count - 1)
    return float(min((between - within) / (between + max(typical_size - 1, 0) * within), 1))


def varies_within_groups(values: Floats, groups: Ints) -> bool:
    last = np.empty(groups.max() + 1)
    last[groups] = values
    return bool(np.any(values != last[groups]))


def discounted(weights: Floats, groups: Ints, correlation: float) -> Floats:
    """Weights over the design effect: a group of identical rows then counts as one row."""
    sizes = np.bincount(groups, weights)[groups]
    return weights / (1 + np.maximum(sizes - 1, 0) * correlation)
