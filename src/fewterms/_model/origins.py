"""Formulas in columns that lie far from zero, as years and timestamps do.

A formula that can follow any shift of such a column is fitted from an origin near the rows. If its
constants cannot then be carried back to the column's own zero, the origin stays in the formula.
"""

from dataclasses import replace

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.building import with_columns_changed
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.fitting import FINAL, NO_STEPS, polish
from fewterms._model.form import Form
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.likelihoods.measurements import Gaussian
from fewterms._model.observations import Observations
from fewterms._model.starts import Solutions, solve

# A column that spans less than this share of its size has a zero too far away to shape a formula.
_NARROW = 0.03
_NUDGE = 0.01  # of a column's range
_SAME_CURVE = 1e-18  # of its variance
_SAME_LOSS = 1e-3  # nats


def far_origins(X: Floats) -> Floats:
    """The least value of each column that lies far from zero, and 0 for the others."""
    low = X.min(axis=0)
    return np.where(np.ptp(X, axis=0) < _NARROW * np.abs(low), low, 0.0)


def measured_from(tree: Tree, origins: Floats) -> Tree:
    return with_columns_changed(tree, "sub", origins)


@np.errstate(all="ignore")
def solve_anywhere(
    form: Form, data: Observations, likelihood: Likelihood, seed: int
) -> tuple[Solutions, Floats]:
    """As `solve`, with the origins that stay in the formula."""
    best, spans = solve(form, data, likelihood, seed), np.ptp(data.X, axis=0)
    steps = 10 ** np.floor(np.log10(np.where(spans > 0, spans, 1.0)))
    is_used = np.isin(np.arange(len(spans)), form.tree.used_columns) & (spans > 0)
    origins = far_origins(data.X) // steps * steps * is_used
    if not origins.any():
        return best, origins
    near = solve(form, rows := replace(data, X=data.X - origins), likelihood, seed)
    if (
        not near.loss < best.loss - _SAME_LOSS
        or (moves := _moves(near.form, rows, origins)) is None
    ):
        return best, 0 * origins
    # A centre takes the origin up. Any other constant would become absurd.
    taken = np.isclose(moves[:, None], origins, rtol=_NUDGE, atol=0) @ origins
    back, loss = polish(
        near.form.with_parameters(near.form.parameters + taken), data, likelihood, NO_STEPS
    )
    if loss < near.loss + _SAME_LOSS:
        return Solutions(back, loss, []), 0 * origins
    shifted, *others = (
        each.with_tree(measured_from(each.tree, origins)) for each in (near.form, *near.runners_up)
    )
    return Solutions(shifted, near.loss, others), origins


def _moves(form: Form, rows: Observations, origins: Floats) -> Floats | None:
    """To first order, how the constants make up for adding the origins; None if they cannot."""
    curve, moves = numpy_values(form.tree, rows.X), np.zeros(form.count)
    for column in np.flatnonzero(origins):
        nudge = _NUDGE * np.ptp(rows.X[:, column])
        X = rows.X + nudge * (np.arange(len(origins)) == column)
        moved = polish(form, Observations(X, curve, rows.weights), Gaussian(), FINAL)[0]
        if not np.mean((numpy_values(moved.tree, X) - curve) ** 2) <= _SAME_CURVE * curve.var():
            return None
        moves += (moved.parameters - form.parameters) * origins[column] / nudge
    return moves
