"""The VC dimension of a formula, after Vapnik, Levin and Le Cun (1994), and the bound from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._capacity.experiments import (
    MOST_PARAMETERS,
    POOL_POINTS,
    ExperimentDesign,
    FunctionClass,
    Reading,
    gradient_descent,
    least_squares,
    random_pool,
    random_values,
    read_dimension,
    weighted_size,
)
from fewterms._common.arrays import Codes, Floats, Ints
from fewterms._common.settings import check_choice
from fewterms._expression.evaluation import empty_plan
from fewterms._formula import Expression
from fewterms._kernels.capacity.curve import FEWEST_POINTS, RATIOS, expected_deviation
from fewterms._kernels.capacity.linear import (
    PARAMETERS,
    ShapeScratch,
    Workspace,
    measure_features,
    measure_shapes,
)
from fewterms._kernels.lanes import LANES
from fewterms._kernels.rows import aligned_empty, aligned_zeros

READINGS = ("trained", "linearised", "larger")

Trainer = Callable[[FunctionClass, Floats, Ints, ExperimentDesign], Floats]

_TRAINERS = {
    "gradient": partial(gradient_descent, rounds=20),
    "least_squares": partial(least_squares, rounds=25),
}
_RESAMPLES = 100
_CURVE_COLUMNS = ["n", "deviation", "standard_error", "repeats", "fitted"]


def linearised_dimension(jacobian: Floats, seed: int) -> float:
    """Measure h from `jacobian[point, constant]`, whose points are random and in random order.

    Points where it is not finite are left out. The units of the constants do not matter.
    """
    reading = read_linear_model(
        jacobian[np.isfinite(jacobian).all(axis=1)].T, ExperimentDesign(seed)
    )
    return reading.dimension if reading else 0.0


def read_linear_model(features: Floats, design: ExperimentDesign) -> Reading | None:
    """The reading of finite `features[feature, point]`, or None if they are all zero."""
    count, points = features.shape
    if not features.size:
        return None
    rows = aligned_zeros(count, -(-points // LANES) * LANES)
    rows[:, :points] = features
    bench = _bench(count, rows.shape[1], design)
    h = measure_features(rows, points, design.draws, bench)
    return Reading(h, bench.sizes, bench.deviations, bench.repeats, bench.means) if h else None


def linearised_dimensions(
    shapes: Sequence[Codes], parameters: str, design: ExperimentDesign
) -> Floats:
    """What `measure` reads for each shape with these parameters, without the GIL in between."""
    sizes = [len(shape) for shape in shapes]
    room = 1 << max(sizes).bit_length()  # rounded up, so that the random numbers are reused
    nodes = weighted_size(max(sizes))
    work = ShapeScratch(
        np.empty(nodes, dtype=np.int32),
        np.zeros(nodes),
        np.empty(nodes, dtype=np.int32),
        empty_plan(nodes),
        *aligned_empty(2, nodes, POOL_POINTS),
    )
    dimensions = np.empty(len(shapes))
    measure_shapes(
        np.concatenate(shapes),
        np.cumsum(sizes),
        PARAMETERS.index(parameters),
        random_pool(design.seed, room),
        random_values(design.seed, room + 2),
        design.draws,
        work,
        _bench(max(sizes) + 2, POOL_POINTS, design),
        dimensions,
    )
    return dimensions


def _bench(features: int, width: int, design: ExperimentDesign) -> Workspace:
    """Room for the worst case is mostly untouched, so it is not cleared."""
    rank = min(features, MOST_PARAMETERS)
    reach = 2 * int(RATIOS[-1]) * rank + 2 * width + LANES
    return Workspace(
        aligned_empty(rank + 3, reach),
        np.empty((width + 1, rank * (rank + 1) // 2)),
        np.empty((rank, rank)),
        np.empty((rank, rank)),
        aligned_empty(4, reach),
        np.empty(len(RATIOS), dtype=np.int64),
        np.empty((len(RATIOS), design.repeats)),
        np.empty(len(RATIOS), dtype=np.int64),
        np.empty(len(RATIOS)),
    )


class UndefinedClassError(ValueError):
    """The family cannot be measured on [-1, 1]."""


def measure(
    family: FunctionClass, design: ExperimentDesign, reading: str, trainer: Trainer
) -> Reading | None:
    """The reading, or None where no parameter has any effect, so that the dimension is 0."""
    if not family.parameters:
        return None
    pool, jacobian = family.linearise(design.seed)
    if pool.shape[1] < FEWEST_POINTS:
        raise UndefinedClassError(
            "The formula is undefined or overflows almost everywhere on [-1, 1], "
            "where its VC dimension is measured."
        )
    linearised = read_linear_model(jacobian, design)
    if linearised is None or reading == "linearised":
        return linearised
    trained = read_dimension(linearised.sizes, trainer(family, pool, linearised.sizes, design))
    return (
        trained if reading == "trained" or trained.dimension > linearised.dimension else linearised
    )


@dataclass(frozen=True, eq=False)
class VCDimension:
    """A measured VC dimension.

    `curve` has a row for each sample size `n`: the mean `deviation` between the two halves' error
    rates, its `standard_error`, the number of `repeats`, and the `fitted` theoretical value.
    """

    dimension: float
    standard_error: float
    curve: pd.DataFrame

    def __repr__(self) -> str:
        return f"<VCDimension {self.dimension:.2f} +/- {self.standard_error:.2f}>"


def vc_dimension(
    expression: Expression,
    *,
    reading: Literal["larger", "trained", "linearised"] = "larger",
    trainer: Literal["gradient", "least_squares"] = "gradient",
    design: Literal["uniform", "non_uniform"] = "uniform",
    random_state: int | np.random.RandomState | np.random.Generator | None = None,
) -> VCDimension:
    """Measure how well the formula's free constants let it fit random labels.

    At seven sample sizes n, twenty times each, 2n points from U[-1, 1] get random 0/1 labels, and
    one half's labels are flipped. The constants are trained on squared error, and the difference
    between the halves' error rates is recorded. The dimension is the h whose theoretical curve
    fits these best. The constants' present values do not matter, and without any the result is 0.

    Parameters
    ----------
    expression : Expression
        For example ``Expression.parse("a*x + b", variables=["x"])``.
    reading : {"larger", "trained", "linearised"}
        "trained" trains the formula itself, and reads too low if that is hard. "linearised" fits
        the linear model made of its derivatives by its constants. "larger" takes the higher one.
    trainer : {"gradient", "least_squares"}
        How the formula is trained: by mini-batch gradient descent or by Levenberg-Marquardt.
    design : {"uniform", "non_uniform"}
        "non_uniform" moves repeats from the sizes that fit the curve worst to those that fit best.
    random_state : int, RandomState, Generator or None
        One seed gives one result.
    """
    if not isinstance(expression, Expression):
        raise TypeError(
            f"expression must be an Expression, not {type(expression).__name__}. "
            'Make one with Expression.parse("a*x + b", variables=["x"]).'
        )
    check_choice("reading", reading, READINGS)
    check_choice("trainer", trainer, _TRAINERS)
    check_choice("design", design, ("uniform", "non_uniform"))
    owners, _ = pd.factorize(pd.Index(expression._constant_names))
    family = FunctionClass.of(expression._tree, owners)
    if family.parameters > MOST_PARAMETERS:
        raise ValueError(
            f"The formula has {family.parameters} free constants; the limit is {MOST_PARAMETERS}."
        )
    rng = np.random.default_rng(random_state)
    seed = int(rng.integers(2**31))
    result = measure(
        family, ExperimentDesign(seed, design == "uniform"), reading, _TRAINERS[trainer]
    )
    if result is None:
        return VCDimension(0.0, 0.0, pd.DataFrame(columns=_CURVE_COLUMNS))
    return _with_errors(result, rng)


def _with_errors(reading: Reading, rng: np.random.Generator) -> VCDimension:
    """The dimension's standard error comes from resampling the repeats and fitting again."""
    resamples = (
        np.array([rng.choice(row, len(row)) for row in reading.deviations])
        for _ in range(_RESAMPLES)
    )
    error = np.std([read_dimension(reading.sizes, each).dimension for each in resamples], ddof=1)
    used = zip(reading.deviations, reading.repeats, strict=True)
    errors = [row[:count].std(ddof=1) / np.sqrt(count) for row, count in used]
    fitted = [expected_deviation(n / reading.dimension) for n in reading.sizes]
    columns = reading.sizes, reading.means, errors, reading.repeats, fitted
    curve = pd.DataFrame(dict(zip(_CURVE_COLUMNS, columns, strict=True)))
    return VCDimension(reading.dimension, float(error), curve)


@overload
def vc_bound(error: float, h: float, n: float) -> float: ...
@overload
def vc_bound(error: ArrayLike, h: ArrayLike, n: ArrayLike) -> Floats: ...
def vc_bound(error: ArrayLike, h: ArrayLike, n: ArrayLike) -> float | Floats:
    """Bound the expected error of a model of VC dimension `h` that was fitted to `n` rows.

    With p = h / n, the bound is ``error / (1 - sqrt(p - p ln p + ln n / 2n))``. It is infinite
    from the first zero of the denominator on, so it never falls as `h` grows. Arrays broadcast.

    Parameters
    ----------
    error : float or array
        The training error. The theory is stated for the mean squared error; GPSRM passes its root.
    h : float or array
        The VC dimension, at least 0.
    n : float or array
        The number of training rows, at least 1.
    """
    error, h, n = _at_least(0, error, "error"), _at_least(0, h, "h"), _at_least(1, n, "n")
    if np.isinf(n).any():
        raise ValueError("n must be finite.")
    # The root passes 1 before p does, and would fall back below it for larger p.
    p = np.minimum(h / n, 1.0)
    root = np.sqrt(p - p * np.log(np.where(p > 0, p, 1.0)) + np.log(n) / (2 * n))
    with np.errstate(all="ignore"):
        bound = np.where(root < 1, error / (1 - root), np.inf)
    return float(bound) if bound.ndim == 0 else bound


def _at_least(lowest: int, given: ArrayLike, name: str) -> Floats:
    values = np.asarray(given, dtype=np.float64)
    wrong = values[~(values >= lowest)]
    if wrong.size:
        raise ValueError(f"{name} must be at least {lowest}, but is {wrong[0]}.")
    return values
