"""Which columns a model has to adjust for, so that a forced column's estimate is its effect."""

import numpy as np
from scipy.special import ndtri

from fewterms._common.arrays import Floats, Ints
from fewterms._model.fitted import FittedModel
from fewterms._model.mixed import RandomIntercept
from fewterms._model.observations import Observations
from fewterms._model.residuals import whitened_residuals

# Maldonado and Greenland (1993): a test of confounding has to be this lenient.
_ASSOCIATED = 0.2
_NEGLIGIBLE_BIAS, _NEGLIGIBLE_VARIANCE = 1 / 3, 0.15  # in standard errors; as a share
_ONCE_BEGUN = 0.3  # of those
_ROWS_A_CONFOUNDER = 10
_NEAR_COPY = 0.95  # a correlation at which a column is the forced one under another name


def confounders(
    model: FittedModel, own: Floats, forced: Ints, data: Observations, sources: Ints
) -> Ints:
    """The other encoded columns that the forced ones' estimates depend on.

    `own[row, term]` are the model's terms, among which the forced ones have the places `forced`.
    Those that go with a forced column are tried, as in double selection (Belloni, Chernozhukov and
    Hansen, 2014). Of these, as few are kept as give the estimates that all of them would.
    """
    others = np.setdiff1d(np.flatnonzero(np.ptp(data.X, axis=0)), model.form.tree.used_columns)
    if not (len(forced) and len(others)):
        return others[:0]
    likelihood = (
        RandomIntercept(model.likelihood, model.between) if model.between else model.likelihood
    )
    eta = model.form.values(data.X, model.likelihood)
    quadratic, each = likelihood.expand(eta, data), len(eta) // len(data.y)

    def whitened(columns: Floats) -> Floats:
        """Of several predictors, the last stands for all."""
        return quadratic.whitened(np.tile(columns, (each, 1)))[-len(data.y) :]

    rest = np.linalg.qr(whitened(np.delete(own, forced, axis=1))).Q
    treated, tried = (
        x - rest @ (rest.T @ x) for x in map(whitened, (own[:, forced], data.X[:, others]))
    )
    residuals = whitened_residuals(quadratic)[-len(data.y) :]
    treated, tried = (x / np.linalg.norm(x, axis=0).clip(1e-300) for x in (treated, tried))
    likeness = np.abs(treated.T @ tried).max(axis=0)
    room = int(likelihood.effective_rows(data) / _ROWS_A_CONFOUNDER)
    pool = np.argsort(-likeness.round(9), kind="stable")[:room]
    pool = pool[
        (likeness[pool] * data.count**0.5 > ndtri(1 - _ASSOCIATED / 2))
        & (likeness[pool] < _NEAR_COPY)
    ]

    def estimates(added: list[int]) -> tuple[Floats, Floats]:
        inverse = np.linalg.pinv(np.c_[treated, tried[:, added]])[: len(forced)]
        return inverse @ residuals, np.sum(inverse**2, axis=1)

    (full, variances), kept = estimates(pool.tolist()), list[int]()

    def gap(added: list[int]) -> float:
        own, spread = estimates(added)
        bias = np.abs(own - full) / variances**0.5 / _NEGLIGIBLE_BIAS
        return float(np.hypot(bias, (1 - spread / variances) / _NEGLIGIBLE_VARIANCE).max())

    # Once there is confounding, what is left of it would always lie on one side.
    while len(kept) < len(pool) and gap(kept) > (_ONCE_BEGUN if kept else 1):
        kept.append(min(set(pool.tolist()) - set(kept), key=lambda at: gap([*kept, at])))
    return others[np.isin(sources[others], sources[others[kept]])]
