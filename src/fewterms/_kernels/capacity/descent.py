"""The measurement's experiments for any tree, trained by mini-batch gradient descent.

The repeats run side by side. Each has its own parameters, so the tree reads them as columns of
the block, after its inputs. A block's row holds `BATCH` points of every repeat: `[point, repeat]`.
"""

from typing import Any, NamedTuple

import numpy as np

from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._kernels.capacity.curve import Draws
from fewterms._kernels.jit import kernel, routine
from fewterms._kernels.rows import assign, row_map
from fewterms._kernels.trees.interpreter import backward, forward, plan_tree
from fewterms._kernels.trees.operators import VARIABLE

BATCH = 4
_LEAST_BATCHES = 12  # a round goes over a smaller sample more than once
_FIRST_RATE = 0.2
_MOMENTUM, _MEMORY = 0.8, 0.99
_LARGEST_SLOPE = 1e6


class DescentScratch(NamedTuple):
    plan: Ints
    block: Floats  # [column, point and repeat]
    scratch: Floats  # [node, point and repeat]
    adjoints: Floats
    targets: Floats  # [point and repeat]
    hits: Floats
    state: Floats  # [4, parameter, repeat]: value, gradient, and its running mean and square
    place: Ints  # [repeat]: the next point of the pool


def _adam(
    value: Any, gradient: Any, mean: Any, square: Any, rate: Any, memory: Any
) -> tuple[Any, ...]:
    mean = _MOMENTUM * mean + (1 - _MOMENTUM) * gradient
    square = memory * square + (1 - memory) * gradient * gradient
    return value - rate * mean / (np.sqrt(square) + 1e-12), 0.0, mean, square


_restart = row_map(lambda value: (value, 0.0, 0.0, 0.0))
_descend = row_map(_adam)
_residual = row_map(lambda fit, target: fit - target)
# The comparison is false for NaN, so a point where the tree is undefined teaches nothing.
_add_slope = row_map(lambda total, slope: total + np.where(abs(slope) < _LARGEST_SLOPE, slope, 0.0))
_count_hits = row_map(
    lambda hits, fit, target: hits + np.where(np.where(fit > 0.5, 1.0, 0.0) == target, 1.0, 0.0)
)


@routine
def _load_batch(
    pool: Floats, draws: Draws, size: int, count: int, first: int, work: DescentScratch
) -> None:
    """Put points `first` onward of each repeat's `count` in the block, with the parameters."""
    lanes, inputs = len(work.place), pool.shape[1]
    for point in range(BATCH):
        row, start = (first + point) % count, point * lanes
        for lane in range(lanes):
            place = work.place[lane] + 1
            if row == 0:
                place = draws.first_point[size, lane] % len(pool)
            work.place[lane] = place = 0 if place == len(pool) else place
            for column in range(inputs):
                work.block[column, start + lane] = pool[place, column]
            work.targets[start + lane] = draws.labels[draws.first_label[size, lane] + row] > 0
        for k in range(work.state.shape[1]):
            assign((work.block[inputs + k, start : start + lanes],), (work.state[0, k],))


@routine
def _step(codes: Codes, inputs: int, rate: float, memory: float, work: DescentScratch) -> None:
    """One step of Adam on the squared error, after the forward pass."""
    root, lanes, state = len(codes) - 1, len(work.place), work.state
    _residual((work.adjoints[root],), (work.scratch[root], work.targets))
    backward(codes, len(codes), work.plan, work.block, work.scratch, work.adjoints)
    for node in range(len(codes)):
        k = codes[node] - VARIABLE - inputs
        if k >= 0:
            for point in range(BATCH):
                _add_slope((state[1, k],), (state[1, k], work.adjoints[node, point * lanes :]))
    for k in range(state.shape[1]):
        rows = (state[0, k], state[1, k], state[2, k], state[3, k])
        _descend(rows, (rows[0], rows[1], rows[2], rows[3], rate, memory))


@routine
def _train(
    codes: Codes,
    values: Floats,
    pool: Floats,
    draws: Draws,
    size: int,
    count: int,
    rounds: int,
    work: DescentScratch,
    deviations: Floats,
) -> None:
    """Train on `count` points.

    The deviation is defined as a maximum over the family, so each repeat's entry in `deviations`
    is raised to the largest that is seen at the end of a round.
    """
    lanes = len(work.place)
    checks = -(-count // BATCH)
    batches = max(checks, _LEAST_BATCHES)
    steps = 0
    for _ in range(rounds):
        assign((work.hits,), (0.0,))
        for batch in range(batches + checks):
            training = batch < batches
            first = BATCH * (batch if training else batch - batches)
            _load_batch(pool, draws, size, count, first, work)
            root = forward(codes, values, len(codes), work.plan, work.block, work.scratch)
            if training:
                rate = _FIRST_RATE * (1 - steps / (rounds * batches)) ** 2
                steps += 1
                _step(codes, pool.shape[1], rate, min(_MEMORY, 1 - 1 / steps), work)
            else:
                hits = work.hits[: min(BATCH, count - first) * lanes]
                _count_hits((hits,), (hits, work.scratch[root], work.targets))
        for lane in range(len(deviations)):
            total = 0.0
            for point in range(BATCH):
                total += work.hits[point * lanes + lane]
            deviations[lane] = max(deviations[lane], 2 * total / count - 1)


@kernel
def descent_deviations(
    codes: Codes,
    values: Floats,
    first_values: Floats,
    pool: Floats,
    draws: Draws,
    sizes: Ints,
    rounds: int,
    work: DescentScratch,
    deviations: Floats,
) -> None:
    """Raise `deviations[size, repeat]`; each size starts at `first_values[parameter, repeat]`."""
    plan_tree(codes, len(codes), work.plan, np.bool_(True))
    state = work.state
    for size in range(len(sizes)):
        for k in range(len(first_values)):
            _restart((state[0, k], state[1, k], state[2, k], state[3, k]), (first_values[k],))
        _train(codes, values, pool, draws, size, 2 * sizes[size], rounds, work, deviations[size])
