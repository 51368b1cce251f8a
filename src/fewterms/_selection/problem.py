"""What the kernels search: a Gram matrix and, if models have to be refitted, the rows."""

from typing import NamedTuple

import numpy as np

from fewterms._arrays import Floats, Ints
from fewterms._kernels.selection.cumulants import cumulants
from fewterms._kernels.selection.factor import Cholesky
from fewterms._kernels.selection.model import Model
from fewterms._kernels.selection.rows import Expansion, Rows
from fewterms._model.curvature import weighted_gram
from fewterms._selection.design import Design

MAX_MODEL_COLUMNS = 500
_NO_ROWS = Rows(0, np.empty((0, 0)), np.empty(0), np.empty(0), 0.0, 0.0)


class GramProblem(NamedTuple):
    """Small enough to send to a worker, however long the table."""

    starts: Ints
    gram: Floats
    total: float  # the loss of the quadratic when all coefficients are zero
    rows: Rows
    max_columns: int

    def workspace(self) -> Model:
        """A model of one task's own, holding term 0. Arrays from a worker may be read-only."""
        cumulant, columns, y, weights, *null = self.rows
        rows = Rows(cumulant, writable(columns), writable(y), writable(weights), *null)
        return Model(
            starts=self.starts.copy(),
            gram=self.gram.copy() if len(y) else writable(self.gram),
            rows=rows,
            factor=self._factor(),
            expansion=self._expansion(),
            kept_factor=self._factor(),
            kept_expansion=self._expansion(),
            held=np.arange(len(self.starts) - 1) == 0,
            scratch=np.zeros((2, self.max_columns)),
        )

    def without_rows(self) -> "GramProblem":
        return self._replace(rows=_NO_ROWS)

    def _factor(self) -> Cholesky:
        size = self.max_columns
        return Cholesky(
            np.zeros(1, np.int64), np.zeros(size, np.int64), np.empty((size, size)), np.zeros(size)
        )

    def _expansion(self) -> Expansion:
        """Any start will do for a refit; this one leads to the intercept alone."""
        weights = self.rows.weights
        return Expansion(np.array([self.total]), weights.copy(), weights * self.rows.null_intercept)


def writable(array: Floats) -> Floats:
    return np.require(array, requirements=["C", "W", "A", "E"])


def expand(design: Design, linear: Floats | float) -> GramProblem:
    """The problem whose loss is the second-order expansion of the true one at this predictor."""
    linear, data = np.broadcast_to(linear, design.y.shape), design.data
    if design.is_least_squares:
        curvature, response, total = data.weights, data.weights * data.y, data.weights @ data.y**2
    else:
        quadratic = design.likelihood.fitted_to(linear, data).expand(linear, data)
        curvature, response = quadratic.weights, quadratic.weights * linear + quadratic.scores
        total = linear @ (response + quadratic.scores)
    gram = np.vstack([weighted_gram(data.X, curvature), design.columns @ response])
    # One degree of freedom is always left for the noise.
    most = min(
        len(design.columns), int(design.observations) - 1, design.starts[1] + MAX_MODEL_COLUMNS
    )
    return GramProblem(
        design.starts, gram, float(total), _NO_ROWS, int(max(most, design.starts[1]))
    )


def first_problem(design: Design) -> GramProblem:
    """Expanded at the intercept alone. It has the rows if the kernels can refit the likelihood."""
    code, y, weights = design.likelihood.cumulant, design.y, design.weights
    intercept = design.likelihood.constant(design.data)
    problem = expand(design, intercept)
    if code is None:
        return problem
    loss = float(2 * weights @ (cumulants(code, intercept)[0] - y * intercept))
    rows = Rows(code, design.columns, y, weights, intercept, loss)
    return problem._replace(rows=rows, total=problem.total + loss)
