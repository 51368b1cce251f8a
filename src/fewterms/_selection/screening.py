"""Cutting a wide table down to the terms whose Gram matrix is worth computing."""

import numpy as np

from fewterms._arrays import Floats
from fewterms._selection.design import REDUNDANT, Design


def screen(design: Design, capacity: int, steps: int = 0) -> Design:
    """Keep the terms, with `capacity` columns in all, that correlate best with the target.

    Correlations are partial, given the forced columns. With `steps`, a term is also judged given
    each model on a forward path of that length, which finds those that matter only beside others.
    """
    widths = design.widths[1:]
    if widths.sum() <= capacity:
        return design
    shares = design.weights / design.observations
    basis = design.columns[: design.starts[1]]
    residual = design.y - (basis @ (shares * design.y)) @ basis
    unexplained = 1 - ((design.columns @ (shares * basis).T) ** 2).sum(axis=1)
    best_rank = np.full(len(widths), np.inf)
    for step in range(steps + 1):
        gains = (design.columns @ (shares * residual)) ** 2 / np.maximum(unexplained, REDUNDANT)
        gains[unexplained < REDUNDANT] = 0
        # Early steps count for more, because late ones mostly chase noise.
        best_rank = np.minimum(best_rank, (1 + _ranks(design, gains)) * np.sqrt(1 + step))
        if step == steps or gains.max() <= REDUNDANT * (shares @ design.y**2):
            break
        direction = design.columns[gains.argmax()]
        direction = direction - (basis @ (shares * direction)) @ basis
        direction /= np.sqrt(shares @ direction**2)
        basis = np.vstack([basis, direction])
        residual -= (shares * direction) @ residual * direction
        unexplained -= (design.columns @ (shares * direction)) ** 2
    order = np.argsort(best_rank, kind="stable")
    # A wide term counts as a few columns only, so that one of them cannot crowd out the rest.
    fitting = np.minimum(widths[order], 1 + capacity // 10).cumsum() <= capacity
    return design.restricted_to(np.r_[0, 1 + np.sort(order[fitting])])


def _ranks(design: Design, gains: Floats) -> Floats:
    widths = design.widths[1:]
    strength = np.add.reduceat(gains, design.starts[1:-1]) / np.sqrt(widths)
    ranks = np.empty(len(widths))
    ranks[np.argsort(-strength.astype(np.float32), kind="stable")] = np.arange(len(widths))
    return ranks
