"""A formula that stays above a floor, or below a ceiling."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.evaluation import enclose
from fewterms._expression.tree import Tree
from fewterms._model.constraints.saturation import with_single_reads
from fewterms._model.constraints.subdivision import Doubt, doubt


class Limit(NamedTuple):
    box: Floats  # [end, column]
    value: float
    direction: int  # 1 for a floor, and -1 for a ceiling

    def violation(self, formula: Tree) -> str:
        if (found := self.doubt(formula)) is None:
            return ""
        right, wrong = ("above", "below")[:: self.direction]
        if found.is_refuted:
            return f"goes {wrong} {self.value:g}"
        return f"cannot be proved to stay {right} {self.value:g}"

    def doubt(self, formula: Tree) -> Doubt | None:
        trees = formula, with_single_reads(formula)

        def bound(lows: Floats, highs: Floats) -> Floats:
            ends = np.array([enclose(tree, lows, highs)[self.direction < 0] for tree in trees])
            return np.fmax(*self.direction * (ends - self.value))

        return doubt(bound, self.box, formula.used_columns)

    def probes(self, points: Floats) -> Floats:
        return points[None]

    def margins(self, values: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The distance inside the limit, and its slopes by the parameters."""
        return self.direction * (values[0] - self.value), self.direction * slopes[0]
