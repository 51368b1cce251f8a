"""Making each generation's trees."""

import numpy as np

from fewterms._common.arrays import Ints
from fewterms._expression.tree import Tree
from fewterms._kernels.generational.variation import (
    Breeding,
    Population,
    Primitives,
    breed_trees,
    grow_trees,
)

_SHOOT_DEPTH = 5  # of the subtree that a mutation grows


def tree_of(population: Population, index: int) -> Tree:
    size = population.sizes[index]
    return Tree(population.codes[index, :size].copy(), population.values[index, :size].copy())


class Nursery:
    def __init__(self, primitives: Primitives, breeding: Breeding, seed: int) -> None:
        self._primitives = primitives
        self._breeding = breeding
        self._seeds = np.random.default_rng(seed)
        self._stream = np.zeros(1, dtype=np.uint64)

    def ramped_half_and_half(self, count: int, least_depth: int, most_depth: int) -> Population:
        """Each depth in turn; every other tree is full, and the rest reach at least the least."""
        pair, is_full = np.divmod(np.arange(count, dtype=np.int64), 2)
        depths = least_depth + pair % (most_depth - least_depth + 1)
        return self._grow(depths, np.where(is_full, depths, least_depth))

    def breed(self, parents: Population, ranking: Ints) -> Population:
        count = len(ranking)
        shoots = self._grow(np.full(count, _SHOOT_DEPTH), np.full(count, 1))
        width = 2 * int(parents.sizes.max()) + 2**_SHOOT_DEPTH
        children, levels = _empty(count, width), np.empty(width, dtype=np.int64)
        breed_trees(
            parents, ranking, shoots, self._breeding, self._seed(), self._stream, levels, children
        )
        return children

    def _grow(self, depths: Ints, full_depths: Ints) -> Population:
        width = 2 ** int(depths.max())
        trees, levels = _empty(len(depths), width), np.empty(width, dtype=np.int64)
        grow_trees(self._primitives, depths, full_depths, self._seed(), self._stream, levels, trees)
        return trees

    def _seed(self) -> int:
        return int(self._seeds.integers(2**62))


def _empty(count: int, width: int) -> Population:
    shape = (count, width)
    return Population(np.empty(shape, np.int32), np.empty(shape), np.zeros(count, np.int64))
