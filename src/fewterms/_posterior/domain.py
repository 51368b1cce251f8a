"""The table in standard units, and where a formula has to behave: a box, and points in it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._expression.building import with_columns_changed
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import CODES, CONSTANT
from fewterms._model.starts import far_origins
from fewterms._terms.shapes import is_two_valued

_KEPT_BITS = 32

_WIDENING = 0.1
_LOG_NORMAL_LEAD = 0.1  # nats a row
_PROBES = 256
_ROWS_FOR_SHAPE = 4096
_JITTER = 0.3
_TAIL_ROWS, _FAR_STEPS, _FAR_SHARES = 5, (1.0, 5.0), (0.8, 0.2)
_PLAUSIBLE = 2.0  # ranges of a column
_LIFT = 0.1
_CROSSED = 0.3  # the share of points that take their labels from another row


@dataclass(frozen=True)
class Scaling:
    """standard value = (user's value - origin) / scale, for each column."""

    origins: Floats
    scales: Floats

    def standard(self, values: Floats) -> Floats:
        return (values - self.origins) / self.scales

    def users(self, values: Floats) -> Floats:
        return values * self.scales + self.origins


UNSCALED = Scaling(np.zeros(()), np.ones(()))


def _root_mean_square(X: Floats, weights: Floats) -> Floats:
    largest = np.abs(X).max(axis=0)
    largest = np.where(largest > 0, largest, 1.0)
    size = np.sqrt(weights @ (X / largest) ** 2) * largest
    return np.where(size > 0, size, 1.0)


def column_scaling(X: Floats) -> Scaling:
    """Columns keep their zero where they can, so that power laws stay power laws."""
    origins = far_origins(X)
    return Scaling(origins, _root_mean_square(X - origins, np.full(len(X), 1 / len(X))))


def target_scaling(y: Floats, weights: Floats) -> Scaling:
    """The standard target has variance 1."""
    origin = far_origins(y)
    return Scaling(origin, _root_mean_square(y - origin - weights @ (y - origin), weights))


def coarsen(values: Floats) -> Floats:
    """Drop the last bits, where a change of units leaves a trace that would steer the search."""
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(mantissas, _KEPT_BITS)), exponents - _KEPT_BITS)


def _stretched(tree: Tree, factor: float, shift: float) -> Tree:
    nodes = [*zip(*tree, strict=True), (CONSTANT, factor), (CODES["mul"], 0.0)]
    return Tree.of([*nodes, (CONSTANT, shift), (CODES["add"], 0.0)] if shift else nodes)


def to_users_scales(tree: Tree, columns: Scaling, target: Scaling) -> Tree:
    """The standard tree as a formula for the user's target, in the columns less their origins."""
    scaled = with_columns_changed(tree, "mul", 1 / columns.scales, free=True)
    return _stretched(scaled, float(target.scales), float(target.origins))


def to_standard(tree: Tree, columns: Scaling, target: Scaling) -> Tree:
    shifted = with_columns_changed(tree, "add", columns.origins, free=True)
    scaled = with_columns_changed(shifted, "mul", columns.scales, free=True)
    return _stretched(scaled, float(1 / target.scales), float(-target.origins / target.scales))


@dataclass(frozen=True, eq=False)
class Domain:
    """All that follows from the columns alone. Points are in the user's units."""

    X: Floats
    columns: Scaling
    boxes: Floats  # [inner or outer, end, column], in standard units
    seed: int

    @classmethod
    def of(cls, X: Floats, seed: int) -> Self:
        columns = column_scaling(X)
        standard = coarsen(columns.standard(X))
        domain = cls(X, columns, widened_boxes(standard, columns.origins != 0), seed)
        vars(domain)["standard"] = standard
        return domain

    @cached_property
    def standard(self) -> Floats:
        return coarsen(self.columns.standard(self.X))

    @cached_property
    def order(self) -> Ints:
        """The columns in an order that depends on their contents, not on their places."""
        return np.lexsort(self.standard[:_PROBES])

    @cached_property
    def is_indicator(self) -> Bools:
        return np.all((self.X == 0) | (self.X == 1), axis=0)

    @cached_property
    def typical_points(self) -> Floats:
        """Random points whose columns are independent, each spread like the data's."""
        X = np.sort(self._some_rows, axis=0)
        draws = np.random.default_rng([self.seed, 1]).random((_PROBES, X.shape[1]))
        places, parts = np.divmod((len(X) - 1) * draws[:, np.argsort(self.order)], 1)
        below, above = (np.take_along_axis(X, places.astype(int) + k, axis=0) for k in (0, 1))
        return np.where(is_two_valued(X), below, below + parts * (above - below))

    @cached_property
    def points(self) -> Floats:
        """The rows, and then where new rows may fall: near one, towards or away from others."""
        X, some = self.X, self._some_rows
        base, first, second = X[self._draws]
        moved = np.clip(base + _JITTER * (first - second), *self.columns.users(self.boxes[0]))
        # A long-tailed column's next value may well be several times its largest.
        lift = np.where(X.min(axis=0) == 0, _LIFT * some.mean(axis=0), 0.0)  # zero has no logarithm
        is_long_tailed = looks_logarithmic(coarsen((some + lift) / self.columns.scales))
        is_long_tailed &= (self.columns.origins == 0) & ((X.min(axis=0) >= 0) | (X.max(axis=0) < 0))
        ratios = np.divide(first + lift, second + lift, np.ones_like(base), where=is_long_tailed)
        scaled = (base + lift) * ratios**_JITTER - lift
        moved = np.where(is_long_tailed, np.where(lift > 0, scaled.clip(0), scaled), moved)
        labels = np.where(np.arange(_PROBES)[:, None] < _CROSSED * _PROBES, first, base)
        rows, columns, ends = self._edges
        edges = X[rows]
        edges[np.arange(len(rows)), columns] = self.columns.users(self.boxes[0])[ends, columns]
        far = X[np.tile(rows, len(_FAR_STEPS))]
        far[np.arange(len(far)), np.tile(columns, len(_FAR_STEPS))] = self._far_values[
            :, ends, columns
        ].ravel()
        return np.vstack([X, np.where(is_two_valued(X), labels, moved), edges, far])

    @property
    def near(self) -> int:
        """How many of the points lie in the box."""
        return len(self.X) + _PROBES + self._edges.shape[1]

    @cached_property
    def shares(self) -> Floats:
        """Of new rows, at each point. One in n + 1 passes each end of each column."""
        far = np.repeat(_FAR_SHARES, self._edges.shape[1]) / (len(self.X) + 1)
        return np.r_[np.full(self.near, 1 / self.near), far] / (1 + far.sum())

    @cached_property
    def plausible_box(self) -> Floats:
        """`[end, column]`: where a column may go. From near zero, that is to just below it."""
        low, high = self.X.min(axis=0), self.X.max(axis=0)
        reach = np.where(is_two_valued(self.X), 0.0, _PLAUSIBLE * (high - low))
        lowest = np.where(low >= 0, np.maximum(low - reach, -_WIDENING * (high - low)), low - reach)
        return np.array([np.where(reach > 0, lowest, low), high + reach])

    @cached_property
    def excursions(self) -> tuple[Floats, Floats, Ints, Ints]:
        """Each column's extreme rows; the same moved to a plausible end; the columns; the ends."""
        rows, columns, ends = self._edges
        moved = self.X[rows]
        moved[np.arange(len(rows)), columns] = self.plausible_box[ends, columns]
        return self.X[rows], moved, columns, ends

    @cached_property
    def _far_values(self) -> Floats:
        """`[step, end, column]`: past each end, by multiples of the mean excess in its tail."""
        X, tail = np.sort(self._some_rows, axis=0), min(_TAIL_ROWS, len(self._some_rows) - 1)
        low, high = self.X.min(axis=0), self.X.max(axis=0)
        excesses = np.array(
            [X[:tail].mean(axis=0) - X[tail], X[-tail:].mean(axis=0) - X[-tail - 1]]
        )
        values = np.array([low, high]) + np.array(_FAR_STEPS)[:, None, None] * excesses
        return np.where(low >= 0, np.maximum(values, low / 4), values)

    @cached_property
    def nearest_rows(self) -> Ints:
        """For each of `points`, the row that it is or was moved from."""
        return np.r_[
            np.arange(len(self.X)), self._draws[0], np.tile(self._edges[0], 1 + len(_FAR_STEPS))
        ]

    @cached_property
    def _edges(self) -> Ints:
        """For each column's extreme rows: the row, the column, and its box's end to move to."""
        columns = self.order[~is_two_valued(self.X)[self.order]]
        rows = np.r_[self.X.argmin(axis=0)[columns], self.X.argmax(axis=0)[columns]]
        return np.array([rows, np.tile(columns, 2), np.repeat([0, 1], len(columns))])

    @cached_property
    def _draws(self) -> Ints:
        return np.random.default_rng([self.seed, 2]).integers(len(self.X), size=(3, _PROBES))

    @property
    def _some_rows(self) -> Floats:
        if len(self.X) <= _ROWS_FOR_SHAPE:
            return self.X
        return self.X[np.random.default_rng(self.seed).choice(len(self.X), _ROWS_FOR_SHAPE)]


def widened_boxes(X: Floats, is_shifted: Bools) -> Floats:
    """`[inner or outer, end, column]`: each column's range, and a tenth more on each side.

    In the inner box, on which every formula must be bounded, columns keep their sign. In the outer
    one they cross zero, unless the data show that zero is a wall.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    margin = np.where(is_two_valued(X), 0.0, _WIDENING * (high - low))
    wide = np.array([low - margin, high + margin])
    signed = [
        np.where(low >= 0, np.maximum(wide[0], low / 2), wide[0]),
        np.where(high <= 0, np.minimum(wide[1], high / 2), wide[1]),
    ]
    inner = np.where(is_shifted, wide, signed)
    is_walled = (low == 0) | (high == 0) | looks_logarithmic(X) | (np.abs(X).min(axis=0) > margin)
    return np.array([inner, np.where(is_walled, inner, wide)])


def looks_logarithmic(X: Floats) -> Bools:
    with np.errstate(all="ignore"):
        logs = np.log(np.abs(X))
        lead = np.log(X.std(axis=0)) - np.log(logs.std(axis=0)) - logs.mean(axis=0)
    return lead > _LOG_NORMAL_LEAD
