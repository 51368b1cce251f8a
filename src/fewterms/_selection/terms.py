"""The terms of a linear model, and its coefficients in the user's units."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._model.form import reference_row
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._terms.columns import Standardisation, standardise
from fewterms._terms.shapes import Terms


class StandardModel(NamedTuple):
    """Some terms in standard units, with the way back."""

    terms: Terms
    data: Observations  # its columns are a column of ones, and then the terms
    spans: Floats  # of each term, from its least to its greatest value
    to_users: Floats  # times the parameters, plus `shift`, gives the coefficients
    shift: float  # of the intercept

    @classmethod
    def of(cls, terms: Terms, raw: Observations, likelihood: Likelihood) -> "StandardModel":
        """Coefficients are by term, and then by class against the first class."""
        columns, y = terms.values(raw.X), raw.y.copy()
        with np.errstate(over="ignore"):
            spans = np.ptp(columns[1:], axis=1)
        scaling = standardise(columns[1:], raw.weights)
        y_scaling = Standardisation(np.zeros(1), np.ones(1))
        if likelihood.is_least_squares(raw):
            y_scaling = standardise(y[None, :], raw.weights)
        to_users = np.diag(np.r_[1, 1 / scaling.spread])
        to_users[0, 1:] = -scaling.centre / scaling.spread
        if not likelihood.has_intercept:  # The predictor is 0 at a reference row.
            to_users[0] = np.r_[0, -_at_reference(terms, raw) / scaling.spread]
        contrasts = likelihood.contrasts(raw)
        against_first = contrasts[1:] - contrasts[0] if len(contrasts) > 1 else contrasts
        to_users = np.kron(to_users * y_scaling.spread, against_first)
        data = replace(raw, X=columns.T, y=y)
        return cls(terms, data, spans, to_users, float(y_scaling.centre[0]))

    def in_users_units(self, parameters: Floats) -> Floats:
        """Of one set of parameters, or of `[parameter, set]`."""
        values = self.to_users @ parameters
        values[0] += self.shift
        return values


def _at_reference(terms: Terms, raw: Observations) -> Floats:
    read = np.union1d(terms.inputs, [at for shape in terms.shapes for at in shape.inputs])
    row, read = np.zeros((1, raw.X.shape[1])), read.astype(np.int64)
    if len(read):
        row[0, read] = reference_row(raw.with_columns(read))
    return terms.values(row)[1:, 0]
