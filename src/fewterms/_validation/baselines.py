"""What a model is compared with: the training mean, and a linear model on all the columns."""

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV

from fewterms._columns.encoding import learn_encoding
from fewterms._common.arrays import Floats
from fewterms._model.fitting import fit_linear
from fewterms._model.likelihoods import Likelihood, Ordinal
from fewterms._model.priors import NormalPrior
from fewterms._validation.sample import Sample, typical_values

_RIDGE_PENALTIES = np.logspace(-6, 5, 23)


def mean_predictions(train: Sample, rows: int, likelihood: Likelihood) -> Floats:
    """Without any column: the mean, the rate, the classes' shares or a relative hazard of 1."""
    if train.classes:
        return np.tile(np.bincount(train.y.astype(int)) / len(train.y), (rows, 1))
    if train.exposure is None and train.censored is None and likelihood.has_intercept:
        return np.full(rows, np.average(train.y, weights=train.precision))
    data = train.observations(np.empty((len(train.y), 0)))
    return likelihood.mean(np.full(rows, likelihood.constant(data)))


def linear_predictions(train: Sample, test: Sample, likelihood: Likelihood) -> Floats:
    """Ridge regression tuned by leave-one-out, or the family's linear model with a unit penalty."""
    seen, held_out = _standardised(train, test)
    if train.classes and not isinstance(likelihood, Ordinal):
        return LogisticRegression(max_iter=1000).fit(seen, train.y).predict_proba(held_out)
    if likelihood.has_scale and train.censored is None:
        scale = np.abs(train.y).max() or 1.0
        model = RidgeCV(_RIDGE_PENALTIES).fit(seen, train.y / scale, sample_weight=train.precision)
        return scale * model.predict(held_out)
    # A ridge is the same in any rotation, and this one has no more columns than rows.
    axes = np.linalg.svd(seen, full_matrices=False).Vh.T
    seen, held_out = (np.c_[np.ones(len(X)), X @ axes] for X in (seen, held_out))
    data, unit = train.observations(seen), 1.0
    if likelihood.has_scale:  # The unit is then the scatter that no column explains.
        flat = np.full(len(seen), likelihood.constant(data))
        unit = float(likelihood.working(flat, data).y.std()) or 1.0
    best = fit_linear(seen, data, likelihood, NormalPrior(np.r_[0, np.ones(len(axes.T))] / unit**2))
    if isinstance(best.likelihood, Ordinal):
        return best.likelihood.probabilities(held_out @ best.parameters)
    return likelihood.mean(held_out @ best.parameters)


def _standardised(train: Sample, test: Sample) -> tuple[Floats, Floats]:
    """Both samples as numbers, filled in and scaled by the training rows alone."""
    has_blanks = train.X.isna().any() | test.X.isna().any()
    typical = typical_values(train.X, train.X.columns[has_blanks])
    frames = [sample.X.fillna(typical) for sample in (train, test)]
    encoding = learn_encoding(frames[0], list(train.X.columns))
    seen, held_out = map(encoding.encode, frames)
    centre, span = seen.mean(axis=0), np.ptp(seen, axis=0)
    span[span == 0] = 1.0
    scale = span * ((seen - centre) / span).std(axis=0)  # In two steps, against overflow.
    scale[scale == 0] = np.inf
    return (seen - centre) / scale, (held_out - centre) / scale
