"""From a relative hazard to the chance of lasting beyond a time."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from fewterms._common.arrays import Floats
from fewterms._common.settings import SettingError, check_number, must_be
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._model.likelihoods import Cox


class PredictsSurvival(CandidateEstimator):
    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> Floats:
        """`[row, time]`: the probability of no event up to each time. It needs `family="cox"`."""
        return self._survival(X, times, 0.0)

    def predict_survival_interval(
        self, X: ArrayLike, times: ArrayLike, level: float = 0.9
    ) -> tuple[Floats, Floats]:
        """The lower and upper ends of an interval for `predict_survival`."""
        check_number("level", level, above=0, most=0.999999)
        errors = float(ndtri((1 + level) / 2))
        return self._survival(X, times, errors), self._survival(X, times, -errors)

    def _survival(self, X: ArrayLike, times: ArrayLike, errors: float) -> Floats:
        """With the logarithm of the cumulative hazard raised by so many standard errors."""
        table, model = self._read(X), self._chosen.model
        if not isinstance(cox := model.likelihood, Cox):
            raise SettingError("{times} is for a model of {family} 'cox', not {!r}.", cox.name)
        times = _checked_times(times, cox.longest_time)
        with np.errstate(all="ignore"):
            eta, directions = model.linear(table)
            steps = cox.steps_at(times).tolist()
            return cox.survival(eta, times, errors and errors * cox.step_errors(directions, steps))


def _checked_times(times: ArrayLike, longest: float) -> Floats:
    try:
        numbers = np.array(times, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if numbers.ndim != 1 or not len(numbers) or not (numbers >= 0).all():
        raise must_be("times", "a list of times from 0 on", times)
    if numbers.max() > longest:
        raise SettingError(
            "{times} holds {:g}, but no row was followed for longer than {:g}.",
            numbers.max(),
            longest,
        )
    return numbers
