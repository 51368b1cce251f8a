"""Running a whole population on the training rows."""

from collections.abc import Callable

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.evaluation import block_table, empty_plan
from fewterms._kernels.generational.variation import Population
from fewterms._kernels.rows import aligned_zeros
from fewterms._kernels.trees.interpreter import evaluate_trees
from fewterms._running.threads import Team
from fewterms._search.generational.sharing import share_out

# From residuals [tree, row] to a number for each tree, which scales as the residuals do.
Statistic = Callable[[Floats], Floats]

MOST_LEVELS = 17  # the deepest tree allowed; evaluation needs a scratch row for each level

# Residuals are made this many at a time, which bounds the memory and the wait for Ctrl-C.
_CHUNK_CELLS = 2**17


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
            codes, values, sizes = (
                population.codes[part],
                population.values[part],
                population.sizes[part],
            )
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
