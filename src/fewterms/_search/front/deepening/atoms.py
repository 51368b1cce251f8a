"""What a monomial may hold besides the columns."""

from collections.abc import Collection, Iterable
from itertools import combinations, permutations

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.building import applied, column
from fewterms._expression.evaluation import evaluate
from fewterms._expression.tree import Tree

# Of a wave, or of exp(): beyond it the rows show no wave, and a square overflows.
LARGEST_ARGUMENT = 300


def columns_of(X: Floats) -> list[Tree]:
    return [column(index) for index in range(X.shape[1])]


def differences(X: Floats) -> list[Tree]:
    """Squared, as distances have them."""
    return [applied("square", each) for each in paired("sub", X)]


def paired(name: str, X: Floats) -> list[Tree]:
    pairs = permutations if name == "div" else combinations
    return [applied(name, *pair) for pair in pairs(columns_of(X), 2)]


def waves(angles: Iterable[Tree], X: Floats, operators: Collection[str]) -> list[Tree]:
    slow = [each for each in angles if np.abs(evaluate(each, X)).max() < LARGEST_ARGUMENT]
    return [applied(name, each) for name in ("cos", "sin") if name in operators for each in slow]


def curved_atoms(X: Floats, operators: Collection[str]) -> list[Tree]:
    """Waves of one column or two, and the logarithm and exponential of each."""
    angles = columns_of(X) + [each for name in ("sub", "mul", "div") for each in paired(name, X)]
    names = [name for name in ("log", "exp") if name in operators]
    return waves(angles, X, operators) + [applied(name, x) for name in names for x in columns_of(X)]
