"""Keeping a sum finite at zero, which a column that comes near it may well reach in new rows."""

import numpy as np

from fewterms._expression.tree import Node, Tree
from fewterms._kernels.trees.operators import CODES, NUMBER, VARIABLE
from fewterms._search.front.domain import Domain


def floored(tree: Tree, domain: Domain) -> Tree:
    """With max(x, a) for such an x under a logarithm or a negative power. No row lies below a."""
    codes, values = tree.codes.tolist(), tree.values.tolist()
    nodes: list[Node] = []
    for at, code in enumerate(codes):
        nodes.append((code, values[at]))
        if code < VARIABLE or not domain.is_near_zero[code - VARIABLE]:
            continue
        is_inverse = codes[at + 2 : at + 3] == [CODES["pow"]] and values[at + 1] < 0
        if is_inverse or codes[at + 1 : at + 2] == [CODES["log"]]:
            least = domain.X[:, code - VARIABLE].min()
            digit = 10 ** np.floor(np.log10(least))
            nodes += [(NUMBER, float(f"{least // digit * digit:.1g}")), (CODES["max"], 0.0)]
    return Tree.of(nodes)
