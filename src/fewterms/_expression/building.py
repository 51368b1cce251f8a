"""Trees made out of other trees."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.parsing import parse
from fewterms._expression.tree import Node, Tree
from fewterms._kernels.trees.operators import ARITIES, CODES, CONSTANT, NUMBER, VARIABLE


def column(index: int) -> Tree:
    return Tree.of([(VARIABLE + index, 0.0)])


def number(value: float, *, free: bool = False) -> Tree:
    return Tree.of([(CONSTANT if free else NUMBER, value)])


def applied(name: str, *arguments: Tree) -> Tree:
    nodes = [node for each in arguments for node in zip(*each, strict=True)]
    return Tree.of([*nodes, (CODES[name], 0.0)])


def joined(name: str, parts: Iterable[Tree]) -> Tree:
    return reduce(lambda left, right: applied(name, left, right), parts)


def power_product(bases: Sequence[Tree], exponents: Iterable[float]) -> Tree:
    powers = [
        base if exponent == 1 else applied("pow", base, number(exponent))
        for base, exponent in zip(bases, exponents, strict=True)
        if exponent
    ]
    return joined("mul", powers or [number(1.0)])


def monomial(exponents: Iterable[float]) -> Tree:
    """The product of the columns, each to its exponent."""
    listed = list(exponents)
    return power_product([column(index) for index in range(len(listed))], listed)


def substituted(tree: Tree, parts: Sequence[Tree] | Mapping[int, Tree]) -> Tree:
    """The tree with `parts[j]` wherever it reads column j, if there is such a part."""
    given = parts if isinstance(parts, Mapping) else dict(enumerate(parts))
    nodes: list[Node] = []
    for node in zip(tree.codes.tolist(), tree.values.tolist(), strict=True):
        part = given.get(node[0] - VARIABLE)
        nodes += (
            [node] if part is None else zip(part.codes.tolist(), part.values.tolist(), strict=True)
        )
    return Tree.of(nodes)


def with_columns_changed(tree: Tree, name: str, values: Floats, *, free: bool = False) -> Tree:
    """The tree with `x <name> values[x]` for each column x whose value is not zero."""
    read = (at for at in tree.used_columns.tolist() if values[at])
    return substituted(
        tree, {at: applied(name, column(at), number(values[at], free=free)) for at in read}
    )


@cache
def pattern(text: str) -> Tree:
    """A formula in `u` and `v`, the first two columns, for `substituted` to fill."""
    return parse(text, ["u", "v"])[0]


def subtrees(tree: Tree) -> list[Tree]:
    """For each node, the tree that it is the root of."""
    starts: list[int] = []
    for node, arity in enumerate(ARITIES[np.minimum(tree.codes, VARIABLE)].tolist()):
        start = node
        for _ in range(arity):
            start = starts[start - 1]
        starts.append(start)
    return [Tree(tree.codes[a : b + 1], tree.values[a : b + 1]) for b, a in enumerate(starts)]


def spliced(tree: Tree, node: int, size: int, part: Tree) -> Tree:
    """With `part` for the subtree of this size whose root is `node`."""
    nodes = list(zip(*tree, strict=True))
    return Tree.of([*nodes[: node + 1 - size], *zip(*part, strict=True), *nodes[node + 1 :]])
