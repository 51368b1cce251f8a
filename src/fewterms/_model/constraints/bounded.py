"""The box rule: interval arithmetic proves a formula finite between and near the rows."""

from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.evaluation import enclose
from fewterms._expression.tree import Tree
from fewterms._kernels.trees.operators import VARIABLE

# Intervals overstate the range of a formula that reads a column twice; slices tighten them.
_SLICES = 64


class Bounded(NamedTuple):
    box: Floats  # [end, column]
    centre: float
    reach: float

    def violation(self, formula: Tree) -> str:
        ends = np.array(enclose(formula, *slices(self.box, formula)))
        if np.all(np.abs(ends - self.centre) < self.reach):
            return ""
        return "may be undefined or blow up between or just outside the rows"


def slices(box: Floats, formula: Tree) -> tuple[Floats, Floats]:
    """The lower and upper corners `[slice, column]` of the box, cut along the most read column."""
    lows, highs = np.repeat(box[:, None], _SLICES, axis=1)
    reads = np.bincount(formula.codes[formula.codes >= VARIABLE] - VARIABLE)
    if len(reads):
        column = reads.argmax()
        cuts = np.linspace(box[0, column], box[1, column], _SLICES + 1)
        lows[:, column], highs[:, column] = cuts[:-1], cuts[1:]
    return lows, highs
