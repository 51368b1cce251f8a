"""A formula that only rises, or only falls, with one column."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._model.constraints.saturation import with_single_reads
from fewterms._model.constraints.slopes import Slope
from fewterms._model.constraints.subdivision import Doubt, doubt

_ROUNDING = 1e-12  # of the formula's size: a smaller move the wrong way is none
_STEP = 1e-5  # of the column's range


class Monotone(NamedTuple):
    box: Floats  # [end, column]
    column: int
    direction: int  # 1 or -1
    name: str

    def violation(self, formula: Tree) -> str:
        if (found := self.doubt(formula)) is None:
            return ""
        right, wrong = ("rise", "fall")[:: self.direction]
        if not found.is_refuted:
            return f"cannot be proved to {right} with {self.name} everywhere"
        return f"{wrong}s with {self.name} near {found.point[self.column]:.3g}"

    def doubt(self, formula: Tree) -> Doubt | None:
        if self.column not in (formula := with_single_reads(formula)).used_columns:
            return None
        slope, middle = Slope(formula, self.column), self.box.mean(axis=0, keepdims=True)
        rounding = _ROUNDING * abs(numpy_values(formula, middle)[0])
        return doubt(
            lambda lows, highs: self.direction * slope.enclose(lows, highs)[self.direction < 0],
            self.box,
            slope.columns,
            lambda lows, highs: rounding / (highs - lows)[:, self.column],
        )

    def probes(self, points: Floats) -> Floats:
        """`[side, point, column]`: where to read a formula, for its `margins` at these points."""
        step = _STEP * self.direction * np.ptp(self.box, axis=0)
        step *= np.arange(len(step)) == self.column
        return np.array([points + step, points - step]).clip(*self.box)

    def margins(self, values: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The move in the right direction over a small step, and its slopes by the parameters."""
        return values[0] - values[1], slopes[0] - slopes[1]
