"""Of the sets of constants that give one curve, the set that a person would write.

Constants are positive where they can be, a phase is within half a turn of zero, and of two like
terms the earlier or slower comes first.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._expression.evaluation import evaluate
from fewterms._expression.tree import fold
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE, Operator
from fewterms._model.draws import WAVES
from fewterms._model.form import Form
from fewterms._model.observations import Observations
from fewterms._model.projection import Projection

_MOST_MOVES, _MOST_ROUNDS = 256, 30
_SAME_CURVE = 1e-16  # of the mean square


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
