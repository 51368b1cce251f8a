"""Least squares by variable projection, for many starts at once; and constants that mirror a fit.

The constants in which a formula is linear are solved exactly for each start, so only the others
have to be hit (Golub and Pereyra).

Of constants that give one curve, the plainest are taken: positive where they can be, with a phase
within half a turn of zero, and with the earlier or slower of two like terms first.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import Any, NamedTuple

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._expression.tree import fold
from fewterms._expression.values import Tape, numpy_values, tape_of
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE, WAVES, Operator
from fewterms._model.form import Form, linear_parameters
from fewterms._model.observations import Observations

_CACHED_CELLS = 2**16
# On the scale of the constants' correlation matrix.
_RIDGE, _NO_DAMPING, _FIRST_DAMPING = 1e-13, 1e-6, 1e-3
_LONGEST_MOVE, _RUN_OFF = 10.0, 1e-4  # times the constant; of the error
_SETTLED = 1e-7  # a smaller share of the error is no progress

_MOST_MOVES, _MOST_ROUNDS = 256, 30
_SAME_CURVE = 1e-16  # of the mean square


class Trials(NamedTuple):
    parameters: Floats  # [start, parameter]
    errors: Floats  # relative sums of squares; infinite where the formula is undefined
    tables: Ints  # that each start is fitted to

    def take(self, starts: Ints | Bools) -> "Trials":
        return Trials(self.parameters[starts], self.errors[starts], self.tables[starts])

    def best(self, count: int, alike: float = _SETTLED) -> "Trials":
        """For each table. Of starts that have come to one error, to the share `alike`, only one."""
        order = np.lexsort((self.errors, self.tables))
        errors, tables = self.errors[order], self.tables[order]
        is_new = np.ones(len(order), bool)
        is_new[1:] = (errors[1:] > errors[:-1] * (1 + alike)) | (tables[1:] > tables[:-1])
        order, tables = order[is_new], tables[is_new]
        return self.take(order[np.arange(len(order)) - tables.searchsorted(tables) < count])

    def joined(self, other: "Trials") -> "Trials":
        return Trials._make(np.concatenate(pair) for pair in zip(self, other, strict=True))


class Stack(NamedTuple):
    """Tables of the same columns, each padded to one length with rows that count for nothing."""

    X: Floats  # [column, table, row]
    y: Floats
    roots: Floats  # of the rows' weights, over the size of the table's target
    lengths: Ints

    @classmethod
    def of(cls, tables: Sequence[Observations]) -> "Stack":
        lengths = np.array([len(each.y) for each in tables])
        places = np.arange(lengths.max())
        rows = (lengths.cumsum() - lengths)[:, None] + np.minimum(places, lengths[:, None] - 1)
        X, y, weights = (
            np.concatenate([getattr(each, name) for each in tables])[rows]
            for name in ("X", "y", "relative_weights")
        )
        sizes = np.abs(y).max(axis=1, keepdims=True)
        roots = np.sqrt(weights) * (places < lengths[:, None]) / np.where(sizes > 0, sizes, 1.0)
        return cls(np.moveaxis(X, 2, 0).copy(), y, roots, lengths)


class Projection:
    """A form that gives the mean, on one table or on many."""

    def __init__(self, form: Form, *tables: Observations, solves: Bools | bool = True) -> None:
        """Linear constants that it `solves` are cut off at their bounds, which is only rough."""
        self.is_linear, self.stack = linear_parameters(form) & solves, Stack.of(tables)
        self._form, self._limits, self._nodes = form, form.limits, form.tree.constant_nodes
        is_solved, columns = self.is_linear[form.owners], len(self.stack.X)
        self._whole = tape_of(form.tree, self._nodes, columns), form.owners
        self._linear = (
            tape_of(form.tree, self._nodes[is_solved], columns),
            (self.is_linear.cumsum() - 1)[form.owners[is_solved]],
        )

    def solved(
        self, starts: Floats, tables: Ints | None = None, held: Bools | None = None
    ) -> Trials:
        """With the linear constants at their least squares, but for those that are `held`."""
        tables = np.zeros(len(starts), np.int64) if tables is None else tables
        is_solved = self.is_linear if held is None else self.is_linear & ~held
        starts = np.where(is_solved, 0.0, self._within(starts))
        errors = np.empty(len(starts))
        for chunk in self._chunks(len(starts)):
            misses, terms = self._at(starts[chunk], tables[chunk], *self._linear)
            if held is not None:
                terms *= is_solved[chunk, self.is_linear, None]
            linear = _least_squares(terms, misses, _RIDGE)[0]
            if self._form.bounds:
                before = starts[chunk, self.is_linear]
                linear = (before + linear).clip(*self._limits[:, self.is_linear]) - before
            starts[chunk, self.is_linear] += linear
            misses -= (linear[:, None] @ terms)[:, 0]
            errors[chunk] = np.vecdot(misses, misses)
        return Trials(starts, np.fmin(errors, np.inf), tables)

    def improved(
        self, trials: Trials, steps: int, held: Bools | None = None, enough: Floats | None = None
    ) -> Trials:
        """After damped Gauss-Newton steps in the other constants.

        Starts that are near their optimum say what gain is `enough` to go on, and begin undamped.
        """
        parameters, errors, tables = trials.parameters.copy(), trials.errors.copy(), trials.tables
        damping = np.full(len(errors), _FIRST_DAMPING if enough is None else 0.0)
        live = np.flatnonzero(errors < np.inf)
        for _ in range(0 if self.is_linear.all() else steps):
            moves, promised = self._moves(
                parameters[live], tables[live], None if held is None else held[live], damping[live]
            )
            least = _SETTLED * errors[live] if enough is None else enough[live]
            goes_on = (promised > least) | (damping[live] > _NO_DAMPING)
            # A constant that runs off does so by stages, and stops once that hardly gains.
            growth = np.max(
                np.abs(moves / parameters[live]),
                1,
                initial=0,
                where=~self.is_linear & (parameters[live] != 0),
            )
            goes_on &= (growth < 1) | (promised > _RUN_OFF * errors[live])
            moves /= np.maximum(growth / _LONGEST_MOVE, 1.0)[:, None]
            if not len(live := live[goes_on]):
                break
            moved = parameters[live] + moves[goes_on]
            tried = self.solved(moved, tables[live], None if held is None else held[live])
            gains = errors[live] - tried.errors
            is_better = gains > 0
            better = live[is_better]
            parameters[better] = tried.parameters[is_better]
            errors[better] = tried.errors[is_better]
            damping[live] = np.where(
                is_better, damping[live] / 10, np.maximum(30 * damping[live], _NO_DAMPING * 30)
            )
            if not len(live := live[~(np.abs(gains) <= least[goes_on])]):
                break
        return Trials(parameters, errors, tables)

    def influences(self, parameters: Floats, tables: Ints) -> Floats:
        """`[start, parameter]`: how far doubling it would move a row, over the curve's range."""
        misses, slopes = self._at(parameters, tables, *self._whole)
        roots = self.stack.roots[tables]
        values = np.where(roots > 0, self.stack.y[tables] - misses / roots, np.nan)
        moves = np.abs(parameters) * np.fmax.reduce(np.abs(slopes / roots[:, None]), axis=2)
        return moves / (np.fmax.reduce(values, 1) - np.fmin.reduce(values, 1))[:, None]

    def _moves(
        self, parameters: Floats, tables: Ints, held: Bools | None, damping: Floats
    ) -> tuple[Floats, Floats]:
        """Each start's step, and the fall in its error that the step promises."""
        moves, promised = np.empty(parameters.shape), np.empty(len(parameters))
        ridges = damping[:, None] * ~self.is_linear + _RIDGE
        for chunk in self._chunks(len(parameters)):
            own = parameters[chunk]
            misses, slopes = self._at(own, tables[chunk], *self._whole)
            if held is not None:
                slopes *= ~held[chunk, :, None]
            if self._form.bounds:
                rises = np.vecdot(slopes, misses[:, None]) > 0
                slopes *= np.where(rises, own < self._limits[1], own > self._limits[0])[:, :, None]
            moves[chunk], promised[chunk] = _least_squares(slopes, misses, ridges[chunk])
        return moves, promised

    def _within(self, starts: Floats) -> Floats:
        return starts.clip(*self._limits) if self._form.bounds else starts

    def _chunks(self, count: int) -> list[slice]:
        step = 1 + _CACHED_CELLS // (self.stack.y.shape[1] * max(1, len(self._nodes)))
        return [slice(start, start + step) for start in range(0, count, step)]

    def _at(self, starts: Floats, tables: Ints, tape: Tape, owners: Ints) -> tuple[Floats, Floats]:
        """Weighted: the misses `[start, row]`, and the slopes `[start, parameter, row]`."""
        X, y, roots, _ = self.stack
        if len(y) > 1:
            X, y, roots = X[:, tables], y[tables], roots[tables]
        numbers: list[Any] = list(self._form.tree.values)
        for node, owner in zip(self._nodes.tolist(), self._form.owners.tolist(), strict=True):
            numbers[node] = starts[:, owner, None]
        values, adjoints = tape.at(numbers, X)
        places = owners.tolist()
        slopes = np.zeros((len(starts), max(places, default=-1) + 1, y.shape[1]))
        for place, adjoint in zip(places, adjoints, strict=True):
            slopes[:, place] += adjoint * roots
        slopes[~np.isfinite(slopes)] = 0.0
        return np.multiply(y - values, roots, out=np.empty(slopes.shape[::2])), slopes


def _least_squares(slopes: Floats, misses: Floats, ridges: Floats | float) -> tuple[Floats, Floats]:
    """The steps, and the part of the squared misses that they explain."""
    gram = slopes @ slopes.mT
    diagonal = gram.reshape(len(gram), -1)[:, :: gram.shape[1] + 1]
    scales = 1 / np.sqrt(diagonal)
    gram *= scales[:, None] * scales[:, :, None]
    gram[~np.isfinite(gram)] = 0.0
    diagonal[:] = 1 + ridges
    pulls = np.vecdot(slopes, misses[:, None]) * scales
    pulls[~np.isfinite(pulls)] = 0.0
    try:
        steps = np.linalg.solve(gram, pulls[:, :, None])[:, :, 0]
    except np.linalg.LinAlgError:  # Slopes that underflow can defeat the ridge.
        steps = np.vecdot(np.linalg.pinv(gram, hermitian=True), pulls[:, None])
    moves = steps * scales
    return np.where(np.isfinite(moves), moves, 0.0), np.vecdot(steps, pulls)


class _Swap(NamedTuple):
    first: list[int]
    second: list[int]
    direction: int  # -1 if the leading constant divides, as a period does


def plainest(form: Form, rows: Observations) -> Floats:
    """The parameters, or others with the same curve that a person would rather read."""
    is_inner, parameters = ~linear_parameters(form), form.parameters
    is_plain = not ((parameters[is_inner] < 0).any() or has_waves(form) or _swaps(form, is_inner))
    return parameters if is_plain else Mirrors(form, rows).plainest()


def has_waves(form: Form) -> bool:
    return not {CODES[name] for name in WAVES}.isdisjoint(form.tree.codes.tolist())


class Mirrors:
    """The other parameters that give a form's own curve on some rows. The form gives the mean."""

    def __init__(self, form: Form, rows: Observations) -> None:
        self._form, self._curve = form, replace(rows, y=numpy_values(form.tree, rows.X))
        self._projection = Projection(form, self._curve)
        self._is_inner = ~self._projection.is_linear
        self._swaps = _swaps(form, self._is_inner)
        turned = self._projection.solved(form.parameters + 2 * np.pi * np.eye(len(self._is_inner)))
        self._is_phase = self._is_inner & (turned.errors < _SAME_CURVE) & has_waves(form)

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
        values = numpy_values(self._form.with_parameters(parameters).tree, self._curve.X)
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
