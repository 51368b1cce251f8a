"""Measuring the VC dimension of a formula, after Vapnik, Levin and Le Cun."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from fewterms._capacity.design import MOST_PARAMETERS, ExperimentDesign, Reading, read_dimension
from fewterms._capacity.function_class import FunctionClass
from fewterms._capacity.measurement import READINGS, measure
from fewterms._capacity.trainers import gradient_descent, least_squares
from fewterms._common.settings import check_choice
from fewterms._formula import Expression
from fewterms._kernels.capacity.curve import expected_deviation

_TRAINERS = {
    "gradient": partial(gradient_descent, rounds=20),
    "least_squares": partial(least_squares, rounds=25),
}
_RESAMPLES = 100
_CURVE_COLUMNS = ["n", "deviation", "standard_error", "repeats", "fitted"]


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
