"""From held-out predictions to figures, and to a verdict in words."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fewterms._arrays import Floats, Ints
from fewterms._model.likelihoods import Likelihood
from fewterms._validation.sample import Sample

_CLEAR_GAIN = 1.645  # Standard errors: one-sided, at 5%.


class HeldOut(NamedTuple):
    """For some rows, the predictions of three models that were fitted without them."""

    rows: Ints
    model: Floats
    linear: Floats
    mean: Floats


@dataclass(frozen=True)
class Validation:
    folds: int
    rows: int  # Those that were scored: a row with a blank in the model's columns cannot be.
    undefined: int  # Rows for which the formula had no value, and was scored as the mean.
    metric: str
    error: float
    linear_error: float
    mean_error: float
    beats_mean: bool  # By more than chance would explain.
    auc: float | None
    linear_auc: float | None

    @property
    def verdict(self) -> str:
        if not self.beats_mean:
            how = "not clearly" if self.error < 0.99 * self.mean_error else "no"
            linear_wins = self.linear_error < 0.8 * min(self.mean_error, self.error)
            advice = " A linear model does better than both." if linear_wins else ""
            return f"On held-out rows this is {how} better than predicting the mean.{advice}"
        if self.error < 0.95 * self.linear_error:
            return "On held-out rows this beats both the mean and a linear model."
        if self.error <= 1.05 * self.linear_error:
            return "On held-out rows this beats the mean and is level with a linear model."
        return "On held-out rows this beats the mean, but a linear model does better."


def score(sample: Sample, folds: list[HeldOut], likelihood: Likelihood) -> Validation:
    rows, model, linear, mean = map(np.concatenate, zip(*folds, strict=True))
    if not len(rows):
        raise ValueError("Every held-out row has a blank in a column that the model uses.")
    undefined = ~np.isfinite(model)
    model = np.where(undefined, mean, model)
    scored = sample.take(rows)
    scale, binary = float(np.ptp(sample.y)) or 1.0, likelihood.is_binary
    misses = np.array([likelihood.misses(each, scored.y) for each in (model, linear, mean)])
    # The cap keeps the square of a wild prediction finite.
    losses = scored.precision * np.fmin(np.abs(misses) / scale, 1e100) ** 2
    errors = [likelihood.error(scale * each) for each in np.sqrt(losses.mean(axis=1))]
    fold_of = np.repeat(np.arange(len(folds)), [len(fold.rows) for fold in folds])
    varies = bool(np.ptp(sample.y) > 0)
    return Validation(
        folds=len(folds),
        rows=len(rows),
        undefined=int(undefined.sum()),
        metric=likelihood.error_name if sample.sigma is None else sample.error_name,
        error=float(errors[0]),
        linear_error=float(errors[1]),
        mean_error=float(errors[2]),
        beats_mean=varies and _is_clear_gain(losses[0], losses[2], scored.groups),
        auc=auc_within_folds(scored.y, model, fold_of) if binary else None,
        linear_auc=auc_within_folds(scored.y, linear, fold_of) if binary else None,
    )


def _is_clear_gain(losses: Floats, mean_losses: Floats, groups: Ints | None) -> bool:
    # A few large targets make the standard error large even where the gain is beyond doubt.
    if losses.sum() < 0.25 * mean_losses.sum():
        return True
    gains = mean_losses - losses
    if groups is not None:
        gains = np.bincount(groups, gains)[np.unique(groups)].astype(np.float64)
    if len(gains) < 2 or losses.sum() > 0.99 * mean_losses.sum():
        return False
    return bool(gains.mean() > _CLEAR_GAIN * gains.std(ddof=1) / np.sqrt(len(gains)))


def auc_within_folds(y: Floats, predictions: Floats, fold_of: Ints) -> float | None:
    """The share of yes/no pairs that are ranked rightly, among the pairs that one model scored.

    Pooling the folds would compare different models, and put a constant one below 0.5.
    """
    right = pairs = 0.0
    for fold in np.unique(fold_of):
        yes, no = (np.sort(predictions[(fold_of == fold) & (y == value)]) for value in (1, 0))
        right += (np.searchsorted(no, yes, "left") + np.searchsorted(no, yes, "right")).sum() / 2
        pairs += len(yes) * len(no)
    return float(right / pairs) if pairs else None
