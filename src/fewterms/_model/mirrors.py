"""Of the sets of constants that give one curve, the set that a person would write.

Constants are positive where they can be, a phase is within half a turn of zero, and of two like
terms the earlier or slower comes first.
"""

from collections.abc import Iterator
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from fewterms._arrays import Bools, Floats
from fewterms._expression.tree import fold
from fewterms._kernels.trees.operators import CODES, CONSTANT, Operator
from fewterms._model.draws import WAVES
from fewterms._model.form import Form
from fewterms._model.projection import Projection, Trials

_MOST_MOVES, _MOST_ROUNDS = 256, 30
_SAME_CURVE = 1e-16  # of the mean square
_REFITTING_STEPS = 30


class _Swap(NamedTuple):
    first: list[int]
    second: list[int]
    direction: int  # -1 if the leading constant divides, as a period does


def plainest(form: Form, projection: Projection) -> Floats:
    """Parameters that give the same curve as the form's own. `projection` is onto that curve."""
    is_inner = ~projection.is_linear
    swaps = _swaps(form, is_inner)
    best = form.parameters
    turned = projection.solved(best + 2 * np.pi * np.eye(len(best)))
    has_waves = any(CODES[name] in form.tree.codes for name in WAVES)
    is_phase = is_inner & (turned.errors < _SAME_CURVE) & has_waves

    def oddness(parameters: Floats) -> tuple[int, ...]:
        is_negative = (parameters < 0) & ~is_phase
        disorder = sum(
            direction * (parameters[first[0]] - parameters[second[0]]) > 0
            for first, second, direction in swaps
        )
        turns = int(np.sum(np.abs(parameters[is_phase]) > np.pi))
        return is_negative[is_inner].sum(), is_negative.sum(), turns, disorder

    for _ in range(_MOST_ROUNDS):
        moves = list(islice(_moves(best, is_inner, is_phase, swaps), _MOST_MOVES))
        tried = projection.solved(np.array([best, *moves]))
        if swaps:  # A swap may call for another scale, as between absorption and elimination.
            swapped = Trials(*(each[1 : 1 + len(swaps)] for each in tried))
            tried = tried.joined(projection.improved(swapped, _REFITTING_STEPS))
        plain = min([best, *tried.parameters[tried.errors < _SAME_CURVE]], key=oddness)
        if plain is best:
            break
        best = plain
    return best


def _moves(best: Floats, is_inner: Bools, is_phase: Bools, swaps: list[_Swap]) -> Iterator[Floats]:
    def changed(places: list[int], values: Floats | float) -> Floats:
        parameters = best.copy()
        parameters[places] = values
        return parameters

    for first, second, _ in swaps:
        yield changed(first + second, best[second + first])
    inner = np.flatnonzero(is_inner).tolist()
    for place in np.flatnonzero(is_phase).tolist():
        for shift in (0.0, np.pi):
            yield changed([place], (best[place] + shift + np.pi) % (2 * np.pi) - np.pi)
    for count in (1, 2, 3):
        for places in map(list, combinations(inner, count)):
            if best[places].min() < 0:
                yield changed(places, -best[places])


def _swaps(form: Form, is_inner: Bools) -> list[_Swap]:
    """The inner constants of each two terms of a sum that have the same shape."""
    tree, swaps = form.tree, {}
    owners = dict(zip(tree.constant_nodes.tolist(), form.owners.tolist(), strict=True))
    position = iter(range(tree.size))

    def compare(first: range, second: range) -> None:
        if len(first) != len(second) or np.any(tree.codes[first] != tree.codes[second]):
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
