"""Tree evaluation beside pyoperon, on the same random trees: python -m benchmarks.speed.evaluation

fewterms computes in float64 and pyoperon in float32. Each has its table laid out beforehand.
"""

import re
import time
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import pyoperon

from benchmarks.markdown import markdown_table
from fewterms._common.arrays import Floats
from fewterms._expression.evaluation import block_table, empty_plan
from fewterms._expression.tree import Tree, fold
from fewterms._kernels.generational import Breeding, Population, Primitives
from fewterms._kernels.rows import aligned_zeros
from fewterms._kernels.trees.interpreter import evaluate_trees
from fewterms._kernels.trees.operators import CODES, VARIABLE
from fewterms._published.gpsrm.population import Nursery, tree_of

_ARITHMETIC = ("add", "sub", "mul", "div")
OPERATOR_SETS = {
    "+ - * /": _ARITHMETIC,
    "with exp, log, sin, cos": (*_ARITHMETIC, "exp", "log", "sin", "cos"),
}
TREES_AT_ROWS = {50: 2000, 1000: 500, 100_000: 100}
_COLUMNS, _DEPTHS, _TRIALS = 5, (5, 7), 7

_PACKED = r"\bv?(?:add|sub|mul|div|sqrt|fn?m(?:add|sub)\d+)pd\b|\bf(?:add|sub|mul|div|mla).*\.2d"
_SCALAR = r"\bv?(?:add|sub|mul|div|sqrt|fn?m(?:add|sub)\d+)sd\b|\bf(?:add|sub|mul|div|madd)\s+d"


def random_trees(operators: tuple[str, ...], count: int) -> Population:
    codes = np.array([CODES[name] for name in operators], dtype=np.int32)
    nursery = Nursery(Primitives(codes, _COLUMNS, 0.5, 2.0), Breeding(0, 1, 0, 0, _DEPTHS[1]), 0)
    return nursery.ramped_half_and_half(count, *_DEPTHS)


def least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(_TRIALS):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def ours(trees: Population, X: Floats) -> tuple[float, Floats]:
    blocks = block_table(X)
    count, _, width = blocks.shape
    outputs = aligned_zeros(len(trees.sizes), count, width)
    room = empty_plan(trees.sizes.max()), aligned_zeros(_DEPTHS[1], width)
    seconds = least_seconds(lambda: evaluate_trees(*trees, blocks, *room, outputs))
    return seconds, outputs.reshape(len(outputs), -1)[:, : len(X)]


def operon(trees: Population, X: Floats) -> tuple[float, Any]:
    """The faster of its two ways: one call for all trees, or one for each."""
    columns = np.asfortranarray(X, dtype=np.float32)  # the dataset only borrows it
    table = pyoperon.Dataset(columns)
    hashes = [each.Hash for each in sorted(table.Variables, key=lambda each: each.Index)]
    forest = [_operon_tree(tree_of(trees, index), hashes) for index in range(len(trees.sizes))]
    rows, dispatch = pyoperon.Range(0, len(X)), pyoperon.DispatchTable()
    outputs = np.zeros(len(forest) * len(X), dtype=np.float32)

    def one_by_one() -> None:
        for tree in forest:
            pyoperon.Evaluate(dispatch, tree, table, rows)

    together = least_seconds(lambda: pyoperon.EvaluateTrees(forest, table, rows, outputs, 1))
    return min(together, least_seconds(one_by_one)), outputs.reshape(len(forest), -1)


def _operon_tree(tree: Tree, hashes: list[int]) -> Any:
    def leaf(node: int) -> list[Any]:
        if tree.codes[node] < VARIABLE:
            made = pyoperon.Node(pyoperon.NodeType.Constant)
            made.Value = tree.values[node]
        else:
            made = pyoperon.Node(pyoperon.NodeType.Variable)
            made.HashValue = hashes[tree.codes[node] - VARIABLE]
        return [made]

    def branch(operator: Any, arguments: list[list[Any]]) -> list[Any]:
        below = [node for argument in reversed(arguments) for node in argument]
        return [*below, pyoperon.Node(getattr(pyoperon.NodeType, operator.name.capitalize()))]

    converted = pyoperon.Tree(fold(tree, leaf, branch))
    converted.UpdateNodes()
    return converted


def vector_instructions() -> str:
    """Compiled afresh, because numba keeps no assembly of what it loads from its cache."""
    fresh = numba.jit(**evaluate_trees.targetoptions)(evaluate_trees.py_func)
    fresh.compile(evaluate_trees.signatures[0])
    assembly = fresh.inspect_asm(fresh.signatures[0])
    packed, scalar = (len(re.findall(pattern, assembly)) for pattern in (_PACKED, _SCALAR))
    registers = sorted(set(re.findall(rf"(?:{_PACKED}).*%([xyz]mm)", assembly)))
    return (
        f"The interpreter's assembly holds {packed} vector and {scalar} scalar floating-point "
        f"arithmetic instructions (vector registers: {', '.join(registers) or 'NEON'})."
    )


def main() -> None:
    lines = []
    for name, operators in OPERATOR_SETS.items():
        for rows, count in TREES_AT_ROWS.items():
            trees = random_trees(operators, count)
            X = np.random.default_rng(0).uniform(0.5, 2.0, (rows, _COLUMNS))
            (our_time, values), (their_time, theirs) = ours(trees, X), operon(trees, X)
            agreed = np.isclose(values[:, :50], theirs[:, :50], rtol=1e-2, equal_nan=True).mean()
            if agreed < 0.9:
                raise SystemExit(f"The two agree on only {agreed:.0%} of the values.")
            billions = trees.sizes.sum() * rows / 1e9
            speeds = billions / our_time, billions / their_time, their_time / our_time
            lines.append([name, f"{rows:,}", *(f"{speed:.2f}" for speed in speeds)])
    print("Billions of node-rows a CPU second, on one thread:\n")
    header = ["operators", "rows", "fewterms (float64)", "pyoperon (float32)", "ratio"]
    print(markdown_table(header, lines), vector_instructions(), sep="\n\n")


if __name__ == "__main__":
    main()
