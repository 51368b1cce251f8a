"""What makes a sine plausible: real oscillation, at the lowest frequency that fits."""

from functools import partial

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.evaluation import leaf_values
from fewterms._expression.tree import Node, Tree, fold
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE, Operator
from fewterms._model.repeats import FEWEST_DISTINCT_ROWS
from fewterms._model.starts import WAVES

# Part of one cycle is just a bend, which only very precise data can tell from other bends.
_BEND_NATS = 3.0
_ON_THE_GRID = 1e-6  # as a share of its step


def wave_nats(tree: Tree, X: Floats) -> float:
    """The price of the tree's sines and cosines: infinite for one that the rows cannot show."""
    nats = 0.0

    def branch(operator: Operator, arguments: list[Floats]) -> Floats:
        nonlocal nats
        if operator.name in WAVES and len(phases := np.unique(arguments[0])) > 1:
            cycles = float(np.ptp(phases)) / (2 * np.pi)
            # Each further cycle is one more frequency that could have been picked.
            nats += np.log1p(cycles) + _BEND_NATS * (cycles < 1)
            # Through a handful of settings, some wave passes whatever their values.
            is_shown = len(phases) >= FEWEST_DISTINCT_ROWS and np.diff(phases).min() <= np.pi
            nats += 0.0 if is_shown else np.inf
        return operator.value(*arguments)

    if has_wave(tree):
        fold(tree, partial(leaf_values, tree, X), branch)
    return nats


def has_wave(tree: Tree) -> bool:
    return any(CODES[name] in tree.codes for name in WAVES)


def without_aliases(tree: Tree, X: Floats) -> Tree:
    """The same values on these rows, with each wave of one evenly spaced column at its slowest."""

    def branch(operator: Operator, parts: list[list[Node]]) -> list[Node]:
        nodes = [node for part in parts for node in part]
        if operator.name in WAVES and len(columns := Tree.of(nodes).used_columns) == 1:
            nodes = _slowest(Tree.of(nodes), X, int(columns[0])) or nodes
        return [*nodes, (operator.code, 0.0)]

    if not has_wave(tree):
        return tree
    return Tree.of(fold(tree, lambda node: [(tree.codes[node], tree.values[node])], branch))


def _slowest(phase: Tree, X: Floats, column: int) -> list[Node] | None:
    x, rows = np.unique(X[:, column], return_index=True)
    phases = fold(phase, partial(leaf_values, phase, X[rows]), lambda op, each: op.value(*each))
    step = np.diff(x).min(initial=np.inf)
    places, frequency = (x - x[0]) / step, (phases[-1] - phases[0]) / (x[-1] - x[0])
    is_even = np.abs(places - places.round()).max() < _ON_THE_GRID * len(x)
    is_straight = np.allclose(phases, phases[0] + frequency * (x - x[0]))
    if not (is_even and is_straight and abs(frequency) * step > np.pi):
        return None
    frequency -= round(frequency * step / (2 * np.pi)) * 2 * np.pi / step
    slope = [(CONSTANT, frequency), (VARIABLE + column, 0.0), (CODES["mul"], 0.0)]
    return [*slope, (CONSTANT, phases[0] - frequency * x[0]), (CODES["add"], 0.0)]
