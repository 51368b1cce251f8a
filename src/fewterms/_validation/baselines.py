"""What a model is compared with: the training mean, and a linear model on all the columns."""

import numpy as np
from sklearn.linear_model import RidgeCV

from fewterms._arrays import Floats
from fewterms._encoding import learn_encoding
from fewterms._model.fitting import fit_linear
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.priors import NormalPrior
from fewterms._validation.sample import Sample, typical_values

_RIDGE_PENALTIES = np.logspace(-6, 5, 23)


def training_mean(train: Sample) -> float:
    return float(np.average(train.y, weights=train.precision))


def linear_predictions(train: Sample, test: Sample, likelihood: Likelihood) -> Floats:
    """Ridge regression tuned by leave-one-out, or the family's linear model with a unit penalty."""
    seen, held_out = _standardised(train, test)
    if not likelihood.has_scale:
        # A ridge is the same in any rotation, and this one has no more columns than rows.
        axes = np.linalg.svd(seen, full_matrices=False).Vh.T
        seen, held_out = (np.c_[np.ones(len(X)), X @ axes] for X in (seen, held_out))
        data = Observations(seen, train.y, np.ones(len(seen)))
        prior = NormalPrior(np.r_[0.0, np.ones(axes.shape[1])])
        return likelihood.mean(held_out @ fit_linear(seen, data, likelihood, prior).parameters)
    scale = np.abs(train.y).max() or 1.0
    model = RidgeCV(_RIDGE_PENALTIES).fit(seen, train.y / scale, sample_weight=train.precision)
    return scale * model.predict(held_out)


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
