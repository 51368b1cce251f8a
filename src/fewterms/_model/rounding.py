"""Writing constants with as few digits as a tolerance allows."""

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.form import Form, FormOnRows
from fewterms._model.likelihoods import Likelihood

_ALL_DIGITS = 17


def rounded(
    form: Form, X: Floats, likelihood: Likelihood, tolerances: Floats | float, least_digits: int = 1
) -> Form:
    """To first order, no row's predictor moves by more than its tolerance."""
    slopes = FormOnRows(form, X, likelihood).at()[1].T / tolerances
    steps = 1 / (len(slopes) * np.abs(slopes).max(axis=1, initial=1e-300))
    shortest = (
        next(
            short
            for digits in range(least_digits, _ALL_DIGITS + 1)
            if abs((short := float(f"{value:.{digits}g}")) - value) <= step or digits == _ALL_DIGITS
        )
        for value, step in zip(form.parameters, steps, strict=True)
    )
    return form.with_parameters(np.fromiter(shortest, float))
