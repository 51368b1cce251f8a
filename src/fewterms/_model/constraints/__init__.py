"""What a formula must obey. A constraint says in words why one is not allowed."""

from collections.abc import Iterable
from typing import Protocol

from fewterms._expression.tree import Tree


class Constraint(Protocol):
    def violation(self, formula: Tree) -> str:
        """What is wrong, to follow the word "it"; or nothing."""


def first_violation(constraints: Iterable[Constraint], formula: Tree) -> str:
    return next(filter(None, (each.violation(formula) for each in constraints)), "")
