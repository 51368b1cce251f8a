"""A measurement's experiments: their random data, the family that a tree stands for, training."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._expression.evaluation import empty_plan
from fewterms._expression.tree import Tree
from fewterms._kernels.capacity.curve import RATIOS, REPEATS, Draws, fit_dimension
from fewterms._kernels.capacity.descent import BATCH, DescentScratch, descent_deviations
from fewterms._kernels.capacity.linear import PARAMETERS, add_weights
from fewterms._kernels.lanes import LANES
from fewterms._kernels.rows import aligned_zeros
from fewterms._kernels.trees.interpreter import differentiate_tree
from fewterms._kernels.trees.operators import VARIABLE

MOST_REPEATS = 2 * REPEATS  # at one size of a non-uniform design
MOST_PARAMETERS = 128
POOL_POINTS = 256
_LABEL_STARTS = 2**15


class ExperimentDesign(NamedTuple):
    seed: int
    uniform: bool = True

    @property
    def repeats(self) -> int:
        """How many experiments to run at each size, for the fit to choose from."""
        return REPEATS if self.uniform else MOST_REPEATS

    @property
    def draws(self) -> Draws:
        return _draws(self.seed)


class Reading(NamedTuple):
    dimension: float
    sizes: Ints
    deviations: Floats  # [size, repeat]; the first `repeats[size]` were used
    repeats: Ints
    means: Floats


@lru_cache(maxsize=4)
def _draws(seed: int) -> Draws:
    rng = np.random.default_rng([seed, 0])
    longest = 2 * int(RATIOS[-1]) * MOST_PARAMETERS
    labels = 2.0 * rng.integers(2, size=_LABEL_STARTS + longest) - 1.0
    shape = (len(RATIOS), MOST_REPEATS)
    return Draws(labels, rng.integers(_LABEL_STARTS, size=shape), rng.integers(2**31, size=shape))


@lru_cache(maxsize=32)
def random_pool(seed: int, inputs: int) -> Floats:
    """`[input, point]` from U[-1, 1]. Families see the same points, as far as they need them."""
    pool = aligned_zeros(inputs, POOL_POINTS)
    pool[:] = np.random.default_rng([seed, 1]).uniform(-1.0, 1.0, pool.shape)
    return pool


@lru_cache(maxsize=32)
def random_values(seed: int, parameters: int) -> Floats:
    """Where families are linearised. Special values such as 0 or 1 would hide some capacity."""
    return np.random.default_rng([seed, 2]).uniform(0.5, 2.0, parameters)


def read_dimension(sizes: Ints, deviations: Floats) -> Reading:
    repeats, means = np.full(len(sizes), REPEATS, dtype=np.int64), np.empty(len(sizes))
    dimension = fit_dimension(sizes, deviations, repeats, means)
    return Reading(dimension, sizes, deviations, repeats, means)


class FunctionClass(NamedTuple):
    """A tree that reads its inputs from the first columns, and its parameters from the next."""

    tree: Tree
    inputs: int
    parameters: int

    @classmethod
    def of(cls, tree: Tree, owners: Ints | None = None) -> "FunctionClass":
        """`owners` numbers the parameter of each constant node, where some are shared."""
        codes, constants = tree.codes.copy(), tree.constant_nodes
        places: dict[int, int] = {}
        variables = np.flatnonzero(codes >= VARIABLE)
        codes[variables] = [
            places.setdefault(code, VARIABLE + len(places)) for code in codes[variables].tolist()
        ]
        owners = np.arange(len(constants)) if owners is None else owners
        codes[constants] = VARIABLE + len(places) + owners
        count = int(owners.max()) + 1 if len(owners) else 0
        return cls(Tree(codes, tree.values.copy()), len(places), count)

    def linearise(self, seed: int) -> tuple[Floats, Floats]:
        """A pool `[input, point]` from U[-1, 1], and the Jacobian `[parameter, point]` on it.

        Points where the tree is undefined are left out.
        """
        values = np.repeat(random_values(seed, self.parameters)[:, None], POOL_POINTS, axis=1)
        block = np.vstack([random_pool(seed, self.inputs), values])
        outputs, slopes = self.differentiate(block)
        defined = np.isfinite(outputs) & np.isfinite(slopes).all(axis=0)
        return block[: self.inputs, defined], slopes[:, defined]

    def differentiate(self, block: Floats) -> tuple[Floats, Floats]:
        """Values and `[parameter, row]` slopes on a block, whose width is a multiple of LANES."""
        owners = self.tree.codes - (VARIABLE + self.inputs)
        nodes = np.flatnonzero(owners >= 0)
        size, width = self.tree.size, block.shape[1]
        scratch, adjoints = np.empty((2, size, width))
        results = np.empty((len(nodes) + 1, 1, width))
        plan = empty_plan(size)
        differentiate_tree(*self.tree, nodes, block[None], plan, scratch, adjoints, results)
        outputs, slopes = results[-1, 0], results[:-1, 0]
        if len(nodes) == self.parameters:
            return outputs, slopes
        shared = np.zeros((self.parameters, width))
        with np.errstate(all="ignore"):
            np.add.at(shared, owners[nodes], slopes)
        return outputs, shared


def with_parameters(shape: Codes, parameters: str) -> Tree:
    """A tree of this shape with the chosen parameters as constants."""
    codes = np.empty(weighted_size(len(shape)), dtype=np.int32)
    size = add_weights(shape, PARAMETERS.index(parameters), codes)
    return Tree(codes[:size], np.zeros(size))


def weighted_size(size: int) -> int:
    """The most nodes that a tree has with its weights, its scale and its offset."""
    return 3 * size + 4


@lru_cache(maxsize=64)
def _first_values(parameters: int, design: ExperimentDesign) -> Floats:
    """`[parameter, repeat]`, with spare repeats up to a whole number of vectors."""
    lanes = -(-design.repeats // LANES) * LANES
    return np.random.default_rng([design.seed, 3]).uniform(-1.0, 1.0, (parameters, lanes))


def gradient_descent(
    family: FunctionClass, pool: Floats, sizes: Ints, design: ExperimentDesign, rounds: int
) -> Floats:
    """Deviations `[size, repeat]` by mini-batch descent. A round is at least one epoch."""
    first_values = _first_values(family.parameters, design)
    lanes = first_values.shape[1]
    nodes, columns = family.tree.size, family.inputs + family.parameters
    rows = aligned_zeros(2 * nodes + columns + 2, BATCH * lanes)
    work = DescentScratch(
        empty_plan(nodes),
        rows[2 * nodes : -2],
        rows[:nodes],
        rows[nodes : 2 * nodes],
        rows[-2],
        rows[-1],
        aligned_zeros(4, family.parameters, lanes),
        np.zeros(lanes, dtype=np.int64),
    )
    deviations = np.full((len(sizes), design.repeats), -1.0)
    descent_deviations(
        *family.tree, first_values, pool.T.copy(), design.draws, sizes, rounds, work, deviations
    )
    return deviations


def least_squares(
    family: FunctionClass, pool: Floats, sizes: Ints, design: ExperimentDesign, rounds: int
) -> Floats:
    """Deviations `[size, repeat]` by Levenberg-Marquardt. A round is one step."""
    draws, repeats = design.draws, design.repeats
    first_values = _first_values(family.parameters, design)[:, :repeats]
    deviations = np.empty((len(sizes), repeats))
    for size, n in enumerate(sizes.tolist()):
        rows = np.arange(2 * n)
        points = pool[:, (draws.first_point[size, :repeats, None] + rows) % pool.shape[1]]
        labels = draws.labels[draws.first_label[size, :repeats, None] + rows] > 0
        with np.errstate(all="ignore"):
            deviations[size] = _marquardt(
                family, points, labels.astype(float), first_values, rounds
            )
    return deviations


def _marquardt(
    family: FunctionClass, points: Floats, labels: Floats, values: Floats, steps: int
) -> Floats:
    """The largest deviation that each repeat meets. `points` is `[input, repeat, row]`."""
    repeats, count = labels.shape
    damping, least = np.ones(repeats), np.full(repeats, np.inf)
    gram = np.zeros((repeats, family.parameters, family.parameters))
    gradient = np.zeros((repeats, family.parameters, 1))
    deviations, trial = np.full(repeats, -1.0), values
    for _ in range(steps):
        block = np.concatenate([points, np.repeat(trial[:, :, None], count, axis=2)])
        outputs, slopes = family.differentiate(block.reshape(len(block), -1))
        outputs = outputs.reshape(repeats, count)
        deviations = np.maximum(deviations, 2 * np.mean((outputs > 0.5) == labels, axis=1) - 1)
        residuals = np.nan_to_num(labels - outputs, nan=1.0)
        loss = np.sum(residuals**2, axis=1)
        better = loss < least
        jacobian = np.nan_to_num(slopes).reshape(-1, repeats, count).transpose(1, 0, 2)[better]
        jacobian = jacobian.clip(-1e50, 1e50)
        gram[better] = jacobian @ jacobian.mT
        gradient[better] = jacobian @ residuals[better, :, None]
        values, least = np.where(better, trial, values), np.where(better, loss, least)
        damping = np.maximum(np.where(better, damping / 5, damping * 4), 1e-12)
        ridge = damping[:, None, None] * np.eye(family.parameters) * (gram + 1e-12)
        trial = values + np.linalg.solve(gram + ridge, gradient)[:, :, 0].T
    return deviations
