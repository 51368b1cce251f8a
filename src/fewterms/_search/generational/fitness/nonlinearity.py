"""The order of nonlinearity as a second objective."""

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from fewterms._common.arrays import Floats
from fewterms._expression.evaluation import block_table, empty_plan
from fewterms._kernels.generational.nonlinearity import SAMPLES, Probe, nonlinearity_orders
from fewterms._kernels.generational.variation import Population
from fewterms._kernels.trees.operators import VARIABLE
from fewterms._search.generational.fitness.pareto import pareto_verdict
from fewterms._search.generational.judging import Context, Judge, Verdict
from fewterms._search.generational.training_set import rmse

_MOST_ROWS = 256  # that the ranges are taken from


def orders_of(population: Population, X: Floats) -> Floats:
    block = block_table(X[:: -(-len(X) // _MOST_ROWS)])[0]
    probe = Probe(
        np.array([VARIABLE, VARIABLE + 1, 0], dtype=np.int32),
        np.zeros(3),
        empty_plan(3),
        np.ones((2, SAMPLES)),
        np.empty((3, SAMPLES)),
        chebvander(chebpts1(SAMPLES), SAMPLES - 1).T.astype(float, order="C"),
    )
    longest = int(population.sizes.max())
    scratch, orders = np.empty((longest, block.shape[1])), np.empty(len(population.sizes))
    plan = empty_plan(longest)
    nonlinearity_orders(population, block, plan, scratch, probe, np.empty(longest), orders)
    return orders


def nonlinearity(context: Context) -> Judge:
    def judge(population: Population) -> Verdict:
        [errors] = context.data.summarise(population, rmse)
        return pareto_verdict(errors, orders_of(population, context.data.X))

    return judge
