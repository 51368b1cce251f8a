"""Least squares by variable projection, for many starts at once; and constants that mirror a fit.

The constants in which a formula is linear are solved exactly for each start, so only the others
have to be hit (Golub and Pereyra).

Constants are positive where they can be, a phase is within half a turn of zero, and of two like
terms the earlier or slower comes first.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._expression.evaluation import Linearisation, evaluate
from fewterms._expression.tree import fold
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE, WAVES, Operator
from fewterms._model.form import Form, linear_parameters
from fewterms._model.observations import Observations

_CACHED_CELLS = 2**16
# On the scale of the constants' correlation matrix.
_RIDGE, _FIRST_DAMPING = 1e-13, 1e-3
_SETTLED = 1e-7  # a smaller share of the error is no progress

_MOST_MOVES, _MOST_ROUNDS = 256, 30
_SAME_CURVE = 1e-16  # of the mean square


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


class _Swap(NamedTuple):
    first: list[int]
    second: list[int]
    direction: int  # -1 if the leading constant divides, as a period does


class Mirrors:
    """The other parameters that give a form's own curve on some rows. The form gives the mean."""

    def __init__(self, form: Form, rows: Observations) -> None:
        self._form, self._curve = form, replace(rows, y=evaluate(form.tree, rows.X))
        self._projection = Projection(form, self._curve)
        self._is_inner = ~self._projection.is_linear
        self._swaps = _swaps(form, self._is_inner)
        turned = self._projection.solved(form.parameters + 2 * np.pi * np.eye(len(self._is_inner)))
        has_waves = any(CODES[name] in form.tree.codes for name in WAVES)
        self._is_phase = self._is_inner & (turned.errors < _SAME_CURVE) & has_waves

    def plainest(self) -> Floats:
        best = self._form.parameters
        for _ in range(_MOST_ROUNDS):
            plain = min([best, *self.of(best)], key=self._oddness)
            if plain is best:
                break
            best = plain
        return best

    def of(self, parameters: Floats) -> list[Floats]:
        """Those that are one swap, one shift of a phase or one change of signs away."""
        moves = list(islice(self._moves(parameters), _MOST_MOVES))
        if not moves:
            return []
        tried = self._projection.solved(np.array(moves))
        return list(tried.parameters[tried.errors < _SAME_CURVE])

    def _oddness(self, parameters: Floats) -> tuple[int, ...]:
        is_negative = (parameters < 0) & ~self._is_phase
        turns = np.sum(np.abs(parameters[self._is_phase]) > np.pi)
        disorder = sum(
            direction * (parameters[first[0]] - parameters[second[0]]) > 0
            for first, second, direction in self._swaps
        )
        return tuple(
            map(int, (is_negative[self._is_inner].sum(), is_negative.sum(), turns, disorder))
        )

    def _moves(self, parameters: Floats) -> Iterator[Floats]:
        def changed(places: list[int], values: Floats | float) -> Floats:
            moved = parameters.copy()
            moved[places] = values
            return moved

        for first, second, _ in self._swaps:
            yield self._rescaled(changed(first + second, parameters[second + first]))
        for place in np.flatnonzero(self._is_phase).tolist():
            for shift in (0.0, np.pi):
                yield changed([place], (parameters[place] + shift + np.pi) % (2 * np.pi) - np.pi)
        inner = np.flatnonzero(self._is_inner)
        inner = inner[np.argsort(parameters[inner] > 0, kind="stable")].tolist()
        for count in (1, 2, 3):
            for places in map(list, combinations(inner, count)):
                yield changed(places, -parameters[places])

    def _rescaled(self, parameters: Floats) -> Floats:
        """A swap of absorption and elimination calls for another volume, which divides."""
        projection = self._projection
        if projection.solved(parameters[None]).errors[0] < _SAME_CURVE:
            return parameters
        values = evaluate(self._form.with_parameters(parameters).tree, self._curve.X)
        rescaled = parameters * np.where(
            np.eye(len(parameters)), values @ values / (values @ self._curve.y), 1
        )
        return projection.solved(rescaled).best(1).parameters[0]


def _swaps(form: Form, is_inner: Bools) -> list[_Swap]:
    """The inner constants of each two terms of a sum that are one shape in a column."""
    tree, swaps = form.tree, {}
    owners = dict(zip(tree.constant_nodes.tolist(), form.owners.tolist(), strict=True))
    position = iter(range(tree.size))

    def compare(first: range, second: range) -> None:
        if len(first) != len(second) or np.any(tree.codes[first] != tree.codes[second]):
            return
        if tree.codes[first].max() < VARIABLE:
            return
        pairs = {
            (owners[a], owners[b]): -1 if tree.codes[a + 1] == CODES["div"] else 1
            for a, b in reversed(list(zip(first, second, strict=True)))
            if tree.codes[a] == CONSTANT and owners[a] != owners[b] and is_inner[owners[a]]
        }
        if pairs:
            left, right = map(list, zip(*sorted(pairs), strict=True))
            swaps[*left, *right] = _Swap(left, right, pairs[left[0], right[0]])

    def branch(operator: Operator, parts: list[tuple[int, list[range]]]) -> tuple[int, list[range]]:
        start, end = parts[0][0], next(position) + 1
        if operator.name not in ("add", "sub"):
            return start, [range(start, end)]
        for first in parts[0][1][-_MOST_ROUNDS:]:
            for second in parts[1][1][:_MOST_ROUNDS]:
                compare(first, second)
        return start, parts[0][1] + parts[1][1]

    fold(tree, lambda node: (next(position), [range(node, node + 1)]), branch)
    return list(swaps.values())[:_MOST_MOVES]
