"""Penalties that count a tree's non-scalar nodes: its operators other than + and -."""

import math

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._kernels.generational.variation import Population
from fewterms._kernels.trees.operators import CODES, CONSTANT
from fewterms._search.generational.judging import Context, Judge, Verdict
from fewterms._search.generational.training_set import rmse

_SCALAR = [CODES["add"], CODES["sub"], CODES["neg"]]


def non_scalar_counts(population: Population) -> Floats:
    codes = population.codes[:, : population.sizes.max()]
    counted = (np.arange(codes.shape[1]) < population.sizes[:, None]) & (codes < CONSTANT)
    for code in _SCALAR:
        counted &= codes != code
    return counted.sum(axis=1, dtype=np.float64)


def counted_risk(context: Context) -> Judge:
    """The VC bound, with the count as h. Counting is cheap, so every tree gets its bound."""

    def judge(population: Population) -> Verdict:
        [errors] = context.data.summarise(population, rmse)
        counts = non_scalar_counts(population)
        return Verdict(errors, context.bounds(errors, counts), dimensions=counts)

    return judge


def aic(context: Context) -> Judge:
    """n ln MSE + 2 k"""
    return _information_criterion(context, 2.0)


def bic(context: Context) -> Judge:
    """n ln MSE + k ln n"""
    return _information_criterion(context, math.log(context.data.rows))


def _information_criterion(context: Context, price: float) -> Judge:
    def judge(population: Population) -> Verdict:
        [errors] = context.data.summarise(population, rmse)
        # The floor lets the count decide between exact fits.
        misfit = 2 * context.data.rows * np.log(np.maximum(errors, np.finfo(float).tiny))
        return Verdict(errors, misfit + price * non_scalar_counts(population))

    return judge
