"""The least-squares lasso, followed exactly from the empty model, knot by knot."""

import numpy as np

from fewterms._common.arrays import Floats, Ints

_TINY = 1e-9


class LassoPath:
    """`columns` is columns by rows. Between knots the coefficients are linear in the penalty."""

    def __init__(self, columns: Floats, y: Floats, terms: Ints) -> None:
        self._columns, self._terms = columns, terms
        self._correlation, self._coefficients = columns @ y, np.zeros(len(columns))
        self.penalty = self._largest = float(np.abs(self._correlation).max())
        # Single precision makes copies of a column tie, so that the first one always wins.
        shares = np.abs(self._correlation / max(self.penalty, 1e-300)).astype(np.float32)
        first = int(shares.argmax())
        self._gram_rows = {first: columns @ columns[first]}

    def descend(self, penalty: float, most_terms: int) -> Floats:
        """Go on to this penalty, or until one term too many would enter. Gives the coefficients."""
        for _ in range(10 * self._columns.shape[1]):
            if self.penalty - penalty <= _TINY * self._largest:
                break
            if not self._step(penalty, most_terms):
                break
        return self._coefficients.copy()

    def _step(self, penalty: float, most_terms: int) -> bool:
        """To the next knot, if the penalty is beyond it. Returns whether the path may go on."""
        correlation, coefficients, level = self._correlation, self._coefficients, self.penalty
        active, gram = np.array(list(self._gram_rows)), np.array(list(self._gram_rows.values()))
        direction = np.linalg.solve(gram[:, active], np.sign(correlation[active]))
        slope = direction @ gram
        to_enter = np.minimum(
            _distance(level - correlation, 1 - slope), _distance(level + correlation, 1 + slope)
        )
        to_enter[active] = np.inf
        held = coefficients[active]
        to_leave = _distance(np.abs(held), -np.sign(held) * direction, 0)
        entering, leaving = int((to_enter / level).astype(np.float32).argmin()), to_leave.argmin()
        step = min(to_enter[entering], to_leave[leaving], level - penalty)
        coefficients[active] += step * direction
        correlation -= step * slope
        self.penalty -= step
        if self.penalty - penalty <= _TINY * self._largest:
            return False
        if step == to_leave[leaving]:
            coefficients[active[leaving]] = 0
            del self._gram_rows[active[leaving]]
        elif len({*self._terms[active].tolist(), self._terms[entering]}) > most_terms:
            return False
        else:
            self._gram_rows[entering] = self._columns @ self._columns[entering]
        return True


def _distance(gap: Floats, speed: Floats, least_speed: float = 1e-7) -> Floats:
    """How long each gap takes to close. A copy of an active column never closes its gap."""
    return np.divide(gap, speed, out=np.full(len(gap), np.inf), where=speed > least_speed)
