"""Reading a curve backward: from a measured signal to the value of a column."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewterms._common.arrays import Bools, Floats
from fewterms._model.fitted import FittedModel

_GRID = 256
_DECADES = 12  # that the grid reaches toward each end of the range, where a dose curve may live
_HALVINGS = 48
_ROUNDING = 1e-12  # of the curve's size


@dataclass(frozen=True, eq=False)
class Curve:
    """The model along one column, between two values, with the other columns as in `row`."""

    model: FittedModel
    row: Floats
    column: int
    low: float
    high: float

    def at(self, x: Floats) -> Floats:
        return self.model.predict(self._rows(x))

    @cached_property
    def grid(self) -> Floats:
        width = self.high - self.low
        near = width * np.geomspace(10.0**-_DECADES, 1, _GRID)[:-1]
        return np.unique(np.r_[np.linspace(self.low, self.high, 4 * _GRID), self.low + near])

    @cached_property
    def values(self) -> Floats:
        return self.at(self.grid)

    @cached_property
    def direction(self) -> float:
        """1 if it first rises, -1 if it first falls, and 0 if it is flat."""
        return float(np.sign(self._steps[np.abs(self._steps).astype(bool).argmax()]))

    @property
    def turn(self) -> float | None:
        """Where it first turns back or is undefined, if it does."""
        wrong = np.flatnonzero(~(self._steps * self.direction >= 0))
        return float(self.grid[wrong[0]]) if len(wrong) else None

    def solve(self, signals: Floats) -> Floats:
        """NaN for a signal that the curve does not reach. The curve must not turn."""
        rising, targets = self.direction * self.values, self.direction * signals
        above = np.searchsorted(np.maximum.accumulate(rising), targets).clip(1, len(rising) - 1)
        found = _bisect(
            lambda x: self.direction * self.at(x) < targets, self.grid[above - 1], self.grid[above]
        )
        slack = _ROUNDING * np.abs(rising).max()
        is_reached = (rising[0] - slack <= targets) & (targets <= rising[-1] + slack)
        return np.where(is_reached, found, np.nan)

    def ends(
        self, signals: Floats, values: Floats, level: float, sigma: float | None
    ) -> list[Floats]:
        """Around each value, the stretch whose prediction band holds the signal (Fieller).

        It may pass the range by as much again. One that is still open there is infinite.
        """

        def holds(x: Floats, signals: Floats) -> Bools:
            bars = None if sigma is None else np.full(len(x), sigma)
            lower, upper = self.model.interval(self._rows(x), level, bars)
            return (lower <= signals) & (signals <= upper)

        beyond = np.linspace(0, self.high - self.low, _GRID)
        grid = np.unique(np.r_[self.low - beyond, self.grid, self.high + beyond])
        is_held, ends = holds(grid, signals[:, None]), []
        for side in (-1, 1):
            outward = grid[::side]
            is_past = ~is_held[:, ::side] & (side * outward > side * values[:, None])
            first = is_past.argmax(axis=1)
            inner = side * np.maximum(side * outward[first - 1], side * values)
            end = _bisect(lambda x: holds(x, signals), inner, outward[first])
            # Where the curve itself ends at zero, as a power does, so does the interval.
            end[np.abs(end) < 2.0**-_HALVINGS * (self.high - self.low)] = 0.0
            ends.append(np.where(is_past.any(axis=1), end, side * np.inf))
        return ends

    @cached_property
    def _steps(self) -> Floats:
        steps = np.diff(self.values)
        return np.where(np.abs(steps) < _ROUNDING * np.nanmax(np.abs(self.values)), 0.0, steps)

    def _rows(self, x: Floats) -> Floats:
        rows = np.tile(self.row, (len(x), 1))
        rows[:, self.column] = x
        return rows


def _bisect(holds: Callable[[Floats], Bools], inside: Floats, outside: Floats) -> Floats:
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        is_inside = holds(middle)
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    return inside
