"""From importances to a selection: the cuts, and near-duplicates whose votes split."""

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._model.curvature import row_chunks
from fewterms._selection.design import Design

# "Something matters" has to be this much more likely than "nothing does". Noise reaches given odds
# in proportion to 1 / sqrt(rows), so a short table needs more to keep false alarms near 5%.
_LEAST_ODDS = 1.25
_SHORT_TABLE = 100
_LEAST_PROBABILITY = 0.2
SURE = 0.8
_SHARE_OF_THE_SURE, _NEGLIGIBLE = 0.6, 0.1  # of the probability of the terms above that

MIN_CORRELATION = 0.95
# Comparing all pairs of a wide table would cost more than the selection itself.
_COLUMNS_COMPARED = 200


def mean_cut(importances: Floats) -> float:
    """Just above the mean, so that rounding does not split equal importances."""
    return float(importances.mean()) + 1e-12


def gap_cut(importances: Floats) -> float:
    """The middle of the largest gap between neighbours in the ranking."""
    ranked = np.sort(importances)[::-1]
    gaps = -np.diff(ranked).round(12)
    return float(ranked[gaps.argmax()] - gaps.max() / 2) if gaps.any() else np.inf


def automatic_cut(probabilities: Floats, nothing: float, rows: float) -> float:
    """Nothing, or the sure terms if they hold most of the probability, or the best expected F1.

    Beside clear effects, a lone doubtful one is false more often than its probability says.
    """
    if 1 - nothing < nothing * _LEAST_ODDS * max(_SHORT_TABLE / rows, 1) ** 0.5:
        return np.inf
    ranked = np.sort(probabilities)[::-1]
    if not len(ranked := ranked[ranked >= _NEGLIGIBLE]):
        return np.inf
    sure = ranked[ranked >= SURE]
    doubtful = np.count_nonzero(ranked >= 0.5) - len(sure)
    if doubtful <= 1 and sure.sum() >= _SHARE_OF_THE_SURE * ranked.sum():
        return SURE
    expected_f1 = 2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())
    return max(float(ranked[expected_f1.argmax()]), _LEAST_PROBABILITY)


def within_fdr(probabilities: Floats, sizes: np.ndarray, rate: float) -> Bools:
    """The most terms, from the top, of whose columns at most this share is expected to be false."""
    order = np.argsort(-probabilities.round(9), kind="stable")
    shares = (sizes * (1 - probabilities))[order].cumsum() / sizes[order].cumsum()
    chosen = np.zeros(len(order), dtype=bool)
    chosen[order] = shares <= rate
    # Many sure terms would otherwise make room for any column at all.
    return chosen & (probabilities >= _LEAST_PROBABILITY)


def within_budget(chosen: Bools, ranking: np.ndarray, sizes: np.ndarray, budget: int) -> Bools:
    """Going down the ranking, keep each chosen term that still fits."""
    kept = np.zeros_like(chosen)
    for term in ranking[chosen[ranking]]:
        kept[term] = sizes[term] <= budget
        budget -= sizes[term] * kept[term]
    return kept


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
