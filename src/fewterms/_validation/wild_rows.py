"""The rows whose targets would swamp a mean squared error."""

import numpy as np

from fewterms._common.arrays import Bools, Ints
from fewterms._model.likelihoods import Likelihood
from fewterms._validation.sample import Sample

# Past such a gap, a value's square outweighs ten thousand of the largest before it.
_GAP = 100
_LEAST_TAME_SHARE = 0.9


def wild_rows(sample: Sample, likelihood: Likelihood, discounted: Ints) -> Bools:
    """Those that the fit discounted, and a few targets that lie far beyond all the others.

    A least-squares fit is swamped by them too, and its figures should show it.
    """
    is_wild = np.isin(np.arange(len(sample.y)), discounted)
    plain = Sample(sample.X, sample.y).observations(np.empty((len(sample.y), 0)))
    if not likelihood.has_scale or likelihood.is_least_squares(plain):
        return is_wild
    distances = np.abs(sample.y - np.median(sample.y))
    farthest = np.sort(distances)[int(_LEAST_TAME_SHARE * len(distances)) - 1 :]
    before_gaps = farthest[:-1][(farthest[1:] / _GAP > farthest[:-1]) & (farthest[:-1] > 0)]
    return is_wild | (distances > before_gaps.min(initial=np.inf))
