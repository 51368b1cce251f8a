"""The user's table in the search's own units, and the way back."""

from dataclasses import dataclass

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.tree import Node, Tree
from fewterms._kernels.trees.operators import CODES, CONSTANT, NUMBER, VARIABLE

# A column that spans less than this share of its size (years, timestamps) is measured from its
# least value: its own zero is too far away to shape a formula.
_NARROW = 0.03

_KEPT_BITS = 32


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


def _origins(X: Floats) -> Floats:
    low, high = X.min(axis=0), X.max(axis=0)
    return np.where(high - low < _NARROW * np.abs(low), low, 0.0)


def _root_mean_square(X: Floats, weights: Floats) -> Floats:
    largest = np.abs(X).max(axis=0)
    largest = np.where(largest > 0, largest, 1.0)
    size = np.sqrt(weights @ (X / largest) ** 2) * largest
    return np.where(size > 0, size, 1.0)


def column_scaling(X: Floats) -> Scaling:
    """Columns keep their zero where they can, so that power laws stay power laws."""
    origins = _origins(X)
    return Scaling(origins, _root_mean_square(X - origins, np.full(len(X), 1 / len(X))))


def target_scaling(y: Floats, weights: Floats) -> Scaling:
    """The standard target has variance 1."""
    origin = _origins(y)
    return Scaling(origin, _root_mean_square(y - origin - weights @ (y - origin), weights))


def coarsen(values: Floats) -> Floats:
    """Drop the last bits, where a change of units leaves a trace that would steer the search."""
    mantissas, exponents = np.frexp(values)
    return np.ldexp(np.rint(np.ldexp(mantissas, _KEPT_BITS)), exponents - _KEPT_BITS)


def _substituted(tree: Tree, name: str, code: int, values: Floats, neutral: float) -> Tree:
    """The tree with `x <name> values[x]` for each column x whose value is not the neutral one."""
    nodes: list[Node] = []
    for node in zip(tree.codes.tolist(), tree.values.tolist(), strict=True):
        nodes.append(node)
        if node[0] >= VARIABLE and (value := values[node[0] - VARIABLE]) != neutral:
            nodes += [(code, value), (CODES[name], 0.0)]
    return Tree.of(nodes)


def _stretched(tree: Tree, factor: float, shift: float) -> Tree:
    nodes = [*zip(*tree, strict=True), (CONSTANT, factor), (CODES["mul"], 0.0)]
    return Tree.of([*nodes, (CONSTANT, shift), (CODES["add"], 0.0)] if shift else nodes)


def to_users_scales(tree: Tree, columns: Scaling, target: Scaling) -> Tree:
    """The standard tree as a formula for the user's target, in the columns less their origins."""
    scaled = _substituted(tree, "mul", CONSTANT, 1 / columns.scales, np.nan)
    return _stretched(scaled, float(target.scales), float(target.origins))


def from_origins(tree: Tree, columns: Scaling) -> Tree:
    return _substituted(tree, "sub", NUMBER, columns.origins, 0.0)


def to_standard(tree: Tree, columns: Scaling, target: Scaling) -> Tree:
    shifted = _substituted(tree, "add", CONSTANT, columns.origins, 0.0)
    scaled = _substituted(shifted, "mul", CONSTANT, columns.scales, np.nan)
    return _stretched(scaled, float(1 / target.scales), float(-target.origins / target.scales))
