"""The least-squares lasso, followed exactly from the empty model, knot by knot."""

import numpy as np

from fewterms._arrays import Floats, Ints

_TINY = 1e-9


def lasso_path_end(
    columns: Floats, y: Floats, terms: Ints, most_terms: int, penalty: float = 0.0
) -> Floats:
    """The coefficients at this penalty, or just before one term too many enters.

    `columns` is columns by rows. Between knots the coefficients are linear in the penalty.
    """
    correlation, coefficients = columns @ y, np.zeros(len(columns))
    level = first_level = np.abs(correlation).max()
    # Single precision makes copies of a column tie, so that the first one always wins.
    entering = int(np.abs(correlation / max(level, 1e-300)).astype(np.float32).argmax())
    gram_rows = {entering: columns @ columns[entering]}
    for _ in range(10 * len(y) if level > penalty else 0):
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
        step = min(to_enter[entering], to_leave[leaving], level - penalty)
        coefficients[active] += step * direction
        correlation -= step * slope
        level -= step
        if level - penalty <= _TINY * first_level:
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
