"""Curves and products, which belong to the straight terms of the columns that they are made of.

The prior on a model's size counts owners, so a second way for a column to act costs less than a
new column does.
"""

from typing import NamedTuple

from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._kernels.jit import inlined_routine, shared_routine
from fewterms._kernels.selection.factor import Cholesky


class Ownership(NamedTuple):
    """Empty where every term is its own owner."""

    owners: Ints  # [column, 2]: terms. Term 0 stands for none.
    costs: Floats  # of each column, on top of its owners'
    seen: Bools  # scratch space for each term, all False between calls


@shared_routine
def tally(ownership: Ownership, factor: Cholesky) -> tuple[int, float]:
    """How many owners the factor's columns have, and what they cost."""
    owners, costs, seen = ownership
    count, cost = 0, 0.0
    for position in range(factor.size[0]):
        column = factor.columns[position]
        cost += costs[column]
        for side in range(2):
            owner = owners[column, side]
            if owner and not seen[owner]:
                seen[owner] = True
                count += 1
    for position in range(factor.size[0]):
        for side in range(2):
            seen[owners[factor.columns[position], side]] = False
    return count, cost


@inlined_routine
def holds_a_shape_of(ownership: Ownership, factor: Cholesky, owner: int) -> bool:
    for position in range(factor.size[0] if len(ownership.costs) else 0):
        column = factor.columns[position]
        is_owned = ownership.owners[column, 0] == owner or ownership.owners[column, 1] == owner
        if is_owned and ownership.costs[column] > 0:
            return True
    return False
