"""GPSRM's trees: how they are bred, evaluated on the rows, and measured for their VC dimension."""

import math
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import numpy as np

from fewterms._capacity.dimension import UndefinedClassError, linearised_dimensions, measure
from fewterms._capacity.experiments import (
    ExperimentDesign,
    FunctionClass,
    gradient_descent,
    with_parameters,
)
from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._expression.evaluation import block_table, empty_plan
from fewterms._expression.tree import Tree
from fewterms._kernels.generational import Breeding, Population, Primitives, breed_trees, grow_trees
from fewterms._kernels.rows import aligned_zeros
from fewterms._kernels.trees.interpreter import evaluate_trees
from fewterms._kernels.trees.operators import CONSTANT
from fewterms._running.progress import Team

_SHOOT_DEPTH = 5  # of the subtree that a mutation grows

# From residuals [tree, row] to a number for each tree, which scales as the residuals do.
Statistic = Callable[[Floats], Floats]

MOST_LEVELS = 17  # the deepest tree allowed; evaluation needs a scratch row for each level

# Residuals are made this many at a time, which bounds the memory and the wait for Ctrl-C.
_CHUNK_CELLS = 2**17

T = TypeVar("T")

_REMEMBERED_SHAPES = 5000
_BATCH_SHAPES = 64  # few enough to keep the wait for Ctrl-C short
_TRAINER = partial(gradient_descent, rounds=3)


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


def rmse(residuals: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", residuals, residuals) / residuals.shape[1])


class TrainingSet:
    def __init__(self, X: Floats, y: Floats, team: Team) -> None:
        self.X, self.y, self.rows = X, y, len(y)
        self._blocks = block_table(X)
        self._team = team
        # Squares are taken in this unit, so that they neither overflow nor vanish.
        self._unit = float(np.ldexp(0.5, np.frexp(np.abs(y).max())[1]))

    def summarise(self, population: Population, *statistics: Statistic) -> Floats:
        """`[statistic, tree]`; infinite for a tree that is undefined on any row."""
        count, longest = len(population.sizes), int(population.sizes.max())
        blocks, _, width = self._blocks.shape
        step = max(1, _CHUNK_CELLS // (blocks * width))
        results = np.empty((len(statistics), count))

        def run_chunk(first: int) -> None:
            part = slice(first, first + step)
            codes = population.codes[part]
            values = population.values[part]
            sizes = population.sizes[part]
            outputs = np.empty((len(sizes), blocks, width))
            scratch = aligned_zeros(MOST_LEVELS, width)
            plan = empty_plan(longest)
            evaluate_trees(codes, values, sizes, self._blocks, plan, scratch, outputs)
            residuals = outputs.reshape(len(sizes), -1)[:, : self.rows]
            results[:, first : first + step] = self.apply(residuals, *statistics)

        share_out(self._team, run_chunk, range(0, count, step))
        return results

    def apply(self, predictions: Floats, *statistics: Statistic) -> Floats:
        """The statistics of `predictions[tree, row]`, which are overwritten."""
        with np.errstate(all="ignore"):
            predictions -= self.y
            predictions /= self._unit
            results = np.array([statistic(predictions) for statistic in statistics]) * self._unit
        return np.where(np.isnan(results), np.inf, results)


def share_out(team: Team, work: Callable[[T], None], items: Iterable[T]) -> None:
    """Each thread takes the next item when it is free. After Ctrl-C no new item is started."""
    queue = deque(items)

    def drain(worker: int, workers: int) -> None:
        while True:
            try:
                item = queue.popleft()
            except IndexError:
                return
            work(item)

    try:
        team.run(drain) if len(queue) > 1 else drain(0, 1)
    finally:
        queue.clear()


@dataclass(frozen=True)
class Meter:
    """A reading depends on the tree's shape and the design alone, so the cache changes nothing."""

    design: ExperimentDesign
    reading: str
    parameters: str
    team: Team
    _known: OrderedDict[bytes, float] = field(default_factory=OrderedDict, init=False)

    def dimensions(self, population: Population, trees: Iterable[int]) -> Floats:
        shapes = [population.codes[tree, : population.sizes[tree]].tobytes() for tree in trees]
        new = [shape for shape in dict.fromkeys(shapes) if shape not in self._known]
        new.sort(key=len, reverse=True)  # so that no thread is left alone with a long one
        if self.reading == "linearised":  # So brief that threads would only queue for the GIL.
            for first in range(0, len(new), _BATCH_SHAPES):
                self._measure(new[first : first + _BATCH_SHAPES])
        else:
            share_out(self.team, self._measure, ([shape] for shape in new))
        dimensions = np.array([self._known[shape] for shape in shapes])
        for shape in shapes:
            self._known.move_to_end(shape)
        while len(self._known) > _REMEMBERED_SHAPES:
            self._known.popitem(last=False)
        return dimensions

    def _measure(self, batch: list[bytes]) -> None:
        shapes = [np.frombuffer(shape, np.int32) for shape in batch]
        if self.reading == "linearised":
            dimensions = linearised_dimensions(shapes, self.parameters, self.design).tolist()
        else:
            dimensions = [self._trained(shape.copy()) for shape in shapes]
        self._known.update(zip(batch, dimensions, strict=True))

    def _trained(self, shape: Codes) -> float:
        tree = with_parameters(shape, self.parameters)
        if CONSTANT not in tree.codes:
            return 0.0
        try:
            result = measure(FunctionClass.of(tree), self.design, self.reading, _TRAINER)
        except UndefinedClassError:
            return math.inf
        return result.dimension if result else 0.0
