"""Trying hundreds of starts at once, by least squares with variable projection.

The constants in which a formula is linear are solved exactly for each start, so only the others
have to be hit (Golub and Pereyra).
"""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._expression.evaluation import Linearisation
from fewterms._expression.tree import fold
from fewterms._kernels.trees.operators import Operator
from fewterms._model.form import Form
from fewterms._model.observations import Observations

_CACHED_CELLS = 2**16
# On the scale of the constants' correlation matrix.
_RIDGE, _FIRST_DAMPING = 1e-13, 1e-3
_SETTLED = 1e-7  # a smaller share of the error is no progress


class Trials(NamedTuple):
    parameters: Floats  # [start, parameter]
    errors: Floats  # relative sums of squares; infinite where the formula is undefined

    def best(self, count: int, alike: float = _SETTLED) -> "Trials":
        """Of starts that have come to one error, to the share `alike`, only the first."""
        order = np.argsort(self.errors, kind="stable")
        errors = self.errors[order]
        order = order[np.r_[True, errors[1:] > errors[:-1] * (1 + alike)]][:count]
        return Trials(self.parameters[order], self.errors[order])

    def joined(self, other: "Trials") -> "Trials":
        return Trials(*map(np.concatenate, zip(self, other, strict=True)))


def linear_parameters(form: Form) -> Bools:
    """Those in which the formula is jointly linear, taken greedily from the left."""
    owners = dict(zip(form.tree.constant_nodes.tolist(), form.owners.tolist(), strict=True))

    def degree(operator: Operator, degrees: list[int]) -> int:
        if operator.name in ("add", "sub", "neg"):
            return max(degrees)
        if operator.name == "mul" or (operator.name == "div" and not degrees[1]):
            return sum(degrees)
        return min(2 * max(degrees), 2)

    is_linear = np.zeros(form.ties.shape[1], dtype=bool)

    def leaf(node: int) -> int:
        return int(node in owners and is_linear[owners[node]])

    for parameter in range(len(is_linear)):
        is_linear[parameter] = True
        is_linear[parameter] = fold(form.tree, leaf, degree) <= 1
    return is_linear


class Projection:
    """A form that gives the mean, on some rows."""

    def __init__(self, form: Form, rows: Observations) -> None:
        self.is_linear = linear_parameters(form)
        self._form, self._limits, self._y = form, form.limits, rows.y
        self._roots = np.sqrt(rows.relative_weights) / (np.abs(rows.y).max() or 1.0)
        nodes, is_linear = form.tree.constant_nodes, self.is_linear[form.owners]
        self._whole = Linearisation(form.tree, rows.X), form.ties
        linear_ties = form.ties[is_linear][:, self.is_linear]
        self._linear = Linearisation(form.tree, rows.X, nodes[is_linear]), linear_ties

    def solved(self, starts: Floats) -> Trials:
        """With the linear constants at their least squares."""
        starts = np.where(self.is_linear, 0.0, starts.clip(*self._limits))
        errors = np.empty(len(starts))
        lower, upper = self._limits[:, self.is_linear]
        for chunk in self._chunks(len(starts)):
            misses, terms = self._at(starts[chunk], *self._linear)
            linear = _least_squares(terms, misses, _RIDGE).clip(lower, upper)
            starts[chunk, self.is_linear] = linear
            errors[chunk] = np.sum((misses - (linear[:, None] @ terms)[:, 0]) ** 2, axis=1)
        return Trials(starts, np.where(np.isfinite(errors), errors, np.inf))

    def improved(self, trials: Trials, steps: int) -> Trials:
        """After damped Gauss-Newton steps in the other constants."""
        parameters, errors = trials.parameters.copy(), trials.errors.copy()
        damping, live = np.full(len(errors), _FIRST_DAMPING), np.flatnonzero(errors < np.inf)
        for _ in range(0 if self.is_linear.all() else steps):
            if not len(live):
                break
            moved = parameters[live]
            for chunk in self._chunks(len(live)):
                misses, slopes = self._at(moved[chunk], *self._whole)
                ridges = np.where(self.is_linear, 0.0, damping[live[chunk], None]) + _RIDGE
                moved[chunk] += _least_squares(slopes, misses, ridges)
            tried = self.solved(moved)
            gains = 1 - tried.errors / errors[live]
            better = live[gains > 0]
            parameters[better], errors[better] = (each[gains > 0] for each in tried)
            damping[live] *= np.where(gains > 0, 0.1, 30.0)
            live = live[~(np.abs(gains) < _SETTLED)]
        return Trials(parameters, errors)

    def _chunks(self, count: int) -> list[slice]:
        step = 1 + _CACHED_CELLS // (len(self._y) * max(1, len(self._form.owners)))
        return [slice(start, start + step) for start in range(0, count, step)]

    def _at(self, starts: Floats, tree: Linearisation, ties: Floats) -> tuple[Floats, Floats]:
        """Weighted: the misses `[start, row]`, and the slopes `[start, parameter, row]`."""
        values = np.empty((len(starts), len(self._y)))
        slopes = np.empty((len(starts), len(ties), len(self._y)))
        for place, constants in enumerate(starts[:, self._form.owners]):
            values[place], slopes[place].T[:] = tree.at(constants)
        slopes[~np.isfinite(slopes)] = 0.0
        if len(ties) > ties.shape[1]:
            slopes = ties.T @ slopes
        slopes *= self._roots
        return (self._y - values) * self._roots, slopes


def _least_squares(slopes: Floats, misses: Floats, ridges: Floats | float) -> Floats:
    gram = slopes @ slopes.mT
    diagonal = np.arange(gram.shape[1])
    norms = np.sqrt(gram[:, diagonal, diagonal])
    gram /= norms[:, None] * norms[:, :, None]
    gram[~np.isfinite(gram)] = 0.0
    gram[:, diagonal, diagonal] = 1 + ridges
    pulls = slopes @ misses[:, :, None] / norms[:, :, None]
    pulls[~np.isfinite(pulls)] = 0.0
    try:
        steps = np.linalg.solve(gram, pulls)[:, :, 0] / norms
    except np.linalg.LinAlgError:  # Slopes that underflow can defeat the ridge.
        steps = (np.linalg.pinv(gram, hermitian=True) @ pulls)[:, :, 0] / norms
    return np.where(np.isfinite(steps), steps, 0.0)
