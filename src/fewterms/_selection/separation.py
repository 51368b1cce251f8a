"""Linear models in which some outcomes are predicted perfectly."""

import numpy as np

from fewterms._arrays import Floats, Ints
from fewterms._model.fitting import Optimum, fit_linear
from fewterms._model.observations import Observations

# Under separation the loss levels off, but Newton's steps go on moving some predictors by about 1.
_STILL_MOVING = 0.1


def separating_columns(fit: Optimum, data: Observations, sources: Ints) -> Ints:
    """The table's columns that separate rows alone or, failing that, those that do it together.

    `sources` has the table's column for each of the fit's parameters but the intercept.
    """
    if not _is_separated(fit, data):
        return sources[:0]
    step = np.abs(_next_step(fit, data)[1:])
    drifting = np.unique(sources[step > 1e-3 * step.max()])
    blocks = (fit.slopes[:, np.r_[True, sources == source]] for source in drifting)
    alone = drifting[
        [_is_separated(fit_linear(each, data, fit.likelihood), data) for each in blocks]
    ]
    return alone if len(alone) else drifting


def _next_step(fit: Optimum, data: Observations) -> Floats:
    root = fit.covariance_root(data)
    return root @ (fit.likelihood.expand(fit.eta, data).scores @ (fit.slopes @ root))


def _is_separated(fit: Optimum, data: Observations) -> bool:
    return bool(np.abs(fit.slopes @ _next_step(fit, data)).max() > _STILL_MOVING)
