"""BVGP: the error, and how much it varies over bootstrap resamples of the rows."""

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._kernels.generational.variation import Population
from fewterms._search.generational.judging import Context, Judge, Verdict
from fewterms._search.generational.training_set import rmse

_RESAMPLES = 30


def bias_variance(context: Context) -> Judge:
    """The root of (MSE + n Var(RMSE)) / 2. The factor n makes the terms alike in size at any n."""
    rows = context.data.rows
    rng = np.random.default_rng([context.seed, 4])
    shares = rng.multinomial(rows, np.full(rows, 1 / rows), _RESAMPLES).T / rows

    def spread(residuals: Floats) -> Floats:
        return np.sqrt(rows * np.sqrt(residuals**2 @ shares).var(axis=1, ddof=1))

    def judge(population: Population) -> Verdict:
        errors, spreads = context.data.summarise(population, rmse, spread)
        return Verdict(errors, np.hypot(errors, spreads) / np.sqrt(2))

    return judge
