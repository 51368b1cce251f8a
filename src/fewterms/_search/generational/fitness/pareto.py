"""Ranking by the error and a second objective."""

from bisect import bisect_right

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._search.generational.judging import Verdict


def pareto_verdict(errors: Floats, second: Floats) -> Verdict:
    """Non-dominated fronts, and the error within each. Copies of a tree go to later fronts."""
    order = np.lexsort((second, errors))
    lowest: list[float] = []  # each front's second objective so far, which rises front by front
    fronts = np.empty(len(errors), dtype=np.int64)
    for tree, value in zip(order.tolist(), second[order].tolist(), strict=True):
        fronts[tree] = front = bisect_right(lowest, value)
        lowest[front : front + 1] = [value]
    fronts[np.isinf(errors)] = len(lowest)
    return Verdict(errors, errors, fronts)
