"""The limit on a formula's size."""

from typing import NamedTuple

from fewterms._expression.tree import Tree


class MaxSize(NamedTuple):
    nodes: int

    def violation(self, formula: Tree) -> str:
        if formula.size <= self.nodes:
            return ""
        return f"has size {formula.size}, over the limit of {self.nodes}"
