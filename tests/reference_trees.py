"""Random trees, and the plain NumPy evaluation that the kernels are checked against."""

import numpy as np
from scipy import special

from fewterms._expression.tree import Tree, fold
from fewterms._kernels.trees.operators import CODES, COMPARISONS, CONSTANT, OPERATORS, VARIABLE

PLAIN = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "square": np.square,
    "cube": lambda a: a**3,
    "sqrt": np.sqrt,
    "neg": np.negative,
    "abs": np.abs,
    "exp": np.exp,
    "expneg": lambda a: np.exp(-a),
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "pdiv": lambda a, b: np.where(np.abs(b) > 1e-9, a / b, 1.0),
    "psqrt": lambda a: np.sqrt(np.abs(a)),
    "plog": lambda a: np.where(np.abs(a) > 1e-9, np.log(np.abs(a)), 0.0),
    "max": np.maximum,
    "min": np.minimum,
    "atan": np.arctan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "erf": special.erf,
    **{
        name: lambda a, b, compare=compare: np.where(np.isnan(a - b), np.nan, compare(a, b))
        for name, compare in zip(
            COMPARISONS, (np.greater, np.greater_equal, np.less, np.less_equal), strict=True
        )
    },
}
# At a step, the last bit of a long formula would decide between 0 and 1.
CONTINUOUS = tuple(name for name in CODES if name not in COMPARISONS)


def plain_values(tree, X):
    def leaf(node):
        code = tree.codes[node]
        return X[:, code - VARIABLE] if code >= VARIABLE else np.full(len(X), tree.values[node])

    with np.errstate(all="ignore"):
        return fold(tree, leaf, lambda operator, arguments: PLAIN[operator.name](*arguments))


def single_operator(operator):
    leaves = [(VARIABLE + column, 0.0) for column in range(operator.arity)]
    return Tree.of([*leaves, (operator.code, 0.0)])


def random_tree(rng, n_columns, depth, names=CONTINUOUS):
    def grow(depth):
        if depth == 0 or rng.random() < 0.15:
            if rng.random() < 0.4:
                return [(CONSTANT, rng.uniform(-2, 2))]
            return [(VARIABLE + rng.integers(n_columns), 0.0)]
        operator = OPERATORS[CODES[rng.choice(names)]]
        below = [node for _ in range(operator.arity) for node in grow(depth - 1)]
        return [*below, (operator.code, 0.0)]

    return Tree.of(grow(depth))
