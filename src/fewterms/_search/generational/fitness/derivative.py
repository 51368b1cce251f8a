"""The error of the first derivative as a second objective."""

import numpy as np
from scipy.spatial import KDTree

from fewterms._common.arrays import Floats
from fewterms._kernels.generational.variation import Population
from fewterms._search.generational.fitness.pareto import pareto_verdict
from fewterms._search.generational.judging import Context, Judge, Verdict
from fewterms._search.generational.training_set import rmse


def derivative_error(context: Context) -> Judge:
    """The RMSE between the tree's and the target's slopes from each row to its nearest one."""
    X = context.data.X
    spans = np.ptp(X, axis=0)
    points, rows = np.unique(X / np.where(spans > 0, spans, 1.0), axis=0, return_index=True)
    distances, nearest = (part[:, 0] for part in KDTree(points).query(points, k=[2]))
    neighbours = rows[nearest % len(rows)]  # a lone point has none, at an infinite distance

    def slope_error(residuals: Floats) -> Floats:
        return rmse((residuals[:, rows] - residuals[:, neighbours]) / distances)

    def judge(population: Population) -> Verdict:
        return pareto_verdict(*context.data.summarise(population, rmse, slope_error))

    return judge
