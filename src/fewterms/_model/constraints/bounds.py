"""What every found formula obeys: a size, and a proof that it is finite around the rows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.building import subtrees
from fewterms._expression.evaluation import enclose
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import CODES, VARIABLE

# Intervals overstate the range of a formula that reads a column twice; slices tighten them.
_SLICES = 64

_GRID, _CLOSENESS = 1025, 1e-12


class Constraint(Protocol):
    def violation(self, formula: Tree) -> str:
        """What is wrong, to follow the word "it"; or nothing."""


def first_violation(constraints: Iterable[Constraint], formula: Tree) -> str:
    return next(filter(None, (each.violation(formula) for each in constraints)), "")


class MaxSize(NamedTuple):
    nodes: int

    def violation(self, formula: Tree) -> str:
        if formula.size <= self.nodes:
            return ""
        return f"has size {formula.size}, over the limit of {self.nodes}"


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


class Pole(NamedTuple):
    part: Tree  # the formula is infinite where this is zero, or undefined beyond
    side: int  # the part's sign in every row, or 0 if the rows lie on both sides
    places: tuple[float, ...]  # its zeros, if it reads one column


@np.errstate(all="ignore")
def poles(formula: Tree, X: Floats, box: Floats) -> list[Pole]:
    """The divisors, and arguments of roots and logarithms, that may reach zero in the box."""
    found: dict[bytes, Pole] = {}
    for part in _guarded_parts(formula):
        lows, highs = enclose(part, *slices(box, part))
        if np.any((lows <= 0) & (highs >= 0)):
            signs = np.sign(numpy_values(part, X))
            side = int(signs.min() >= 0) - int(signs.max() <= 0)
            found[part.codes.tobytes() + part.values.tobytes()] = Pole(
                part, side, _zeros(part, box)
            )
    return list(found.values())


def _guarded_parts(formula: Tree) -> Iterator[Tree]:
    parts = subtrees(formula)
    for node, code in enumerate(formula.codes.tolist()):
        if code in (CODES["div"], CODES["log"], CODES["sqrt"]):
            yield from _factors(parts[node - 1])
        elif code == CODES["pow"]:
            exponent = parts[node - 1]
            if exponent.size > 1 or exponent.values[0] < 0 or exponent.values[0] % 1:
                yield from _factors(parts[node - 1 - exponent.size])


def _factors(tree: Tree) -> Iterator[Tree]:
    """The parts of a product whose zeros are its own."""
    parts, root = subtrees(tree), tree.codes[-1]
    if root in (CODES["mul"], CODES["div"], CODES["pow"]):
        yield from _factors(parts[-2 - parts[-2].size])
    if root in (CODES["mul"], CODES["square"], CODES["cube"], CODES["sqrt"], CODES["neg"]):
        yield from _factors(parts[-2])
    elif root not in (CODES["div"], CODES["pow"]) and len(tree.used_columns):
        yield tree


def _zeros(part: Tree, box: Floats) -> tuple[float, ...]:
    from scipy.optimize import bisect

    if len(part.used_columns) > 1:
        return ()
    alone = part.with_columns(np.zeros(box.shape[1], np.int64))
    low, high = box[:, part.used_columns[0]]
    grid = np.linspace(low, high, _GRID)
    values = numpy_values(alone, grid[:, None])
    crossings = np.flatnonzero(values[1:] * values[:-1] < 0)
    between = (
        bisect(
            lambda x: np.nan_to_num(numpy_values(alone, np.array([[x]]))[0]),
            *grid[at : at + 2],
            xtol=_CLOSENESS * (high - low),
        )
        for at in crossings
    )
    return tuple(sorted([*grid[values == 0].tolist(), *between]))
