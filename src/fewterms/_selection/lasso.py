"""The lasso, followed from the empty model until a given number of terms are in."""

import numpy as np

from fewterms._arrays import Floats, Ints
from fewterms._model.curvature import row_chunks
from fewterms._model.fitting import fit_linear
from fewterms._selection.design import REDUNDANT, Design

_REWEIGHTINGS = 3
_TINY = 1e-9


def lasso_path_end(columns: Floats, y: Floats, terms: Ints, most_terms: int) -> Floats:
    """The coefficients just before one term too many enters. `columns` is columns by rows.

    Between knots the coefficients are linear in the penalty, so the path is walked knot by knot.
    """
    correlation, coefficients = columns @ y, np.zeros(len(columns))
    level = first_level = np.abs(correlation).max()
    # Single precision makes copies of a column tie, so that the first one always wins.
    entering = int(np.abs(correlation / max(level, 1e-300)).astype(np.float32).argmax())
    gram_rows = {entering: columns @ columns[entering]}
    for _ in range(10 * len(y) if level > 0 else 0):
        active, gram = np.array(list(gram_rows)), np.array(list(gram_rows.values()))
        direction = np.linalg.solve(gram[:, active], np.sign(correlation[active]))
        slope = direction @ gram
        to_enter = np.minimum(
            _distance(level - correlation, 1 - slope), _distance(level + correlation, 1 + slope)
        )
        to_enter[active] = np.inf
        to_leave = _distance(
            np.abs(coefficients[active]), -np.sign(coefficients[active]) * direction, 0
        )
        entering, leaving = (
            int((to_enter / level).astype(np.float32).argmin()),
            int(to_leave.argmin()),
        )
        step = min(to_enter[entering], to_leave[leaving], level)
        coefficients[active] += step * direction
        correlation -= step * slope
        level -= step
        if level <= _TINY * first_level:
            break
        if step == to_leave[leaving]:
            coefficients[active[leaving]] = 0
            del gram_rows[active[leaving]]
        elif len({*terms[active], terms[entering]}) > most_terms:
            break
        else:
            gram_rows[entering] = columns @ columns[entering]
    return coefficients


def _distance(gap: Floats, speed: Floats, least_speed: float = 1e-7) -> Floats:
    """How long each gap takes to close. A copy of an active column never closes its gap."""
    return np.divide(gap, speed, out=np.full(len(gap), np.inf), where=speed > least_speed)


def lasso_terms(design: Design, rows: Ints, most_terms: int) -> Ints:
    """The terms that the family's lasso holds on these rows. Term 0 is not penalised."""
    data = design.data.with_columns(np.arange(design.starts[1])).take(rows)
    y, weights = data.y, data.weights
    if y.min() == y.max():
        return np.zeros(0, dtype=np.int64)
    terms = np.repeat(np.arange(len(design.widths)), design.widths)[design.starts[1] :]
    if design.is_least_squares:
        coefficients, _ = _weighted_lasso(design, rows, y, weights, terms, most_terms)
        return np.unique(terms[coefficients != 0])
    start = fit_linear(data.X, data, design.likelihood)
    likelihood, linear = start.likelihood, start.eta
    for _ in range(_REWEIGHTINGS):
        working = likelihood.working(linear, data)
        coefficients, fitted = _weighted_lasso(
            design, rows, working.y, working.relative_weights, terms, most_terms
        )
        steps = (linear + (fitted - linear) / 2**halvings for halvings in range(30))
        sound = (step for step in steps if likelihood.loss(step, data) <= start.loss)
        linear = next(sound, linear)
    return np.unique(terms[coefficients != 0])


def _weighted_lasso(
    design: Design, rows: Ints, y: Floats, weights: Floats, terms: Ints, most_terms: int
) -> tuple[Floats, Floats]:
    """The penalised coefficients and the fitted values, with term 0 projected out."""
    root = np.sqrt(weights / weights.sum())
    columns = design.columns.take(rows, axis=1)
    columns *= root
    fixed, free = np.split(columns, [design.starts[1]])
    _, sizes, basis = np.linalg.svd(fixed, full_matrices=False)
    basis = basis[sizes**2 > REDUNDANT]
    overlap = free @ basis.T
    for chunk in row_chunks(len(rows), len(free)):
        free[:, chunk] -= overlap @ basis[:, chunk]
    # A rare level may be constant on these rows, and what is left of it is rounding error.
    free[np.einsum("ji,ji->j", free, free) < REDUNDANT] = 0
    target = root * y - (basis @ (root * y)) @ basis
    coefficients = lasso_path_end(free, target, terms, most_terms)
    return coefficients, y - (target - coefficients @ free) / root
