"""Training a family's own parameters on each experiment's labels."""

from functools import lru_cache

import numpy as np

from fewterms._capacity.design import ExperimentDesign
from fewterms._capacity.function_class import FunctionClass
from fewterms._common.arrays import Floats, Ints
from fewterms._expression.evaluation import empty_plan
from fewterms._kernels.capacity.descent import BATCH, DescentScratch, descent_deviations
from fewterms._kernels.lanes import LANES
from fewterms._kernels.rows import aligned_zeros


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
        gram[better], gradient[better] = (
            jacobian @ jacobian.mT,
            jacobian @ residuals[better, :, None],
        )
        values, least = np.where(better, trial, values), np.where(better, loss, least)
        damping = np.maximum(np.where(better, damping / 5, damping * 4), 1e-12)
        ridge = damping[:, None, None] * np.eye(family.parameters) * (gram + 1e-12)
        trial = values + np.linalg.solve(gram + ridge, gradient)[:, :, 0].T
    return deviations
