"""Rules that turn importances into a selection."""

import numpy as np

from fewterms._common.arrays import Bools, Floats

# "Something matters" has to be this much more likely than "nothing does". Noise reaches given odds
# in proportion to 1 / sqrt(rows), so a short table needs more to keep false alarms near 5%.
_LEAST_ODDS = 1.25
_SHORT_TABLE = 100
_LEAST_PROBABILITY = 0.2
SURE = 0.8
_SHARE_OF_THE_SURE = 0.6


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
    sure = probabilities[probabilities >= SURE]
    doubtful = np.count_nonzero(probabilities >= 0.5) - len(sure)
    if doubtful <= 1 and sure.sum() >= _SHARE_OF_THE_SURE * probabilities.sum():
        return SURE
    ranked = np.sort(probabilities)[::-1]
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
