"""Scoring held-out predictions beside those of a linear model and the mean, with a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from fewterms._common.arrays import Floats, Ints
from fewterms._model.evaluation import (
    Concordance,
    calibration_slope,
    concordance,
    pooled_shares,
    pooled_survival,
)
from fewterms._model.fitting import NormalPrior, fit_linear
from fewterms._model.likelihoods import Binomial, Likelihood
from fewterms._model.likelihoods.ordinal import Ordinal
from fewterms._model.observations import Observations

MEDIAN_MISS = "median miss"
_SMALLEST = 1e-15  # of a probability, so that one wrong certainty has a finite loss

_RIDGE_PENALTIES = np.logspace(-6, 5, 23)
_PREFIXES = ("", "linear_", "mean_")

_CLEAR_GAIN = 1.645  # Standard errors: one-sided, at 5%.
# A held-out error is far above the training error at twice its size, unless the gap is a trifle
# beside the error of the mean.
_FAR_ABOVE, _TRIFLE = 2.0, 0.05


class Scored(NamedTuple):
    """The held-out rows of all folds."""

    data: Observations
    classes: tuple[Any, ...]  # their labels, if there are more than two
    fold_of: Ints
    predictions: Floats  # [this model, the linear one or the mean; row], and [class] if several

    def concordances(self, y: Floats, scores: Floats) -> list[Concordance | None]:
        """Of this model and the linear one."""
        censored, groups = self.data.censored, self.data.row_groups
        return [concordance(y, each, self.fold_of, censored, groups) for each in scores[:2]]

    def slope(self, eta: Floats, y: Floats, likelihood: Likelihood) -> float | None:
        data = replace(self.data, y=y, row_groups=None)
        return calibration_slope(eta, self.fold_of, data, likelihood)


def log_losses(probabilities: Floats, y: Floats) -> Floats:
    """`[model, row]`, from `[model, row, class]`."""
    return -np.log(probabilities[:, np.arange(len(y)), y.astype(int)].clip(_SMALLEST))


def of_two_classes(scored: Scored) -> dict[str, Any]:
    y, risks = scored.data.y, scored.predictions
    both = np.stack([1 - risks, risks], axis=-1)
    return {
        **_named("log_loss", log_losses(both, y).mean(axis=1)),
        **_named("brier_score", ((risks - y) ** 2).mean(axis=1)),
        **ranked("auc", scored.concordances(y, risks)),
        "calibration_slope": scored.slope(_log_odds(risks[0]), y, Binomial()),
        "calibration": pooled_shares(risks[0], y).to_dict("records"),
    }


def of_several_classes(scored: Scored, *, is_ordered: bool) -> dict[str, Any]:
    y, risks, labels = scored.data.y, scored.predictions, scored.classes
    members = np.eye(len(labels))[y.astype(int)]
    if is_ordered:
        ranking = ranked("concordance", scored.concordances(y, risks @ np.arange(len(labels))))
    else:
        ranking = ranked("auc", scored.concordances(members, risks))
    pools = (
        pooled_shares(risks[0, :, number], members[:, number]).assign(label=label)
        for number, label in enumerate(labels)
    )
    return ranking | {
        **_named("log_loss", log_losses(risks, y).mean(axis=1)),
        **_named("brier_score", ((risks - members) ** 2).sum(axis=2).mean(axis=1)),
        "calibration_slope": scored.slope(_log_odds(risks[0]), members, Binomial()),
        "calibration": pd.concat(pools).to_dict("records"),
    }


@np.errstate(all="ignore")
def of_ratios(scored: Scored, likelihood: Likelihood) -> dict[str, Any]:
    """For rates and for relative hazards."""
    eta = np.log(scored.predictions[0])
    return {"calibration_slope": scored.slope(eta, scored.data.y, likelihood)}


def of_risks(scored: Scored, risks: Floats, horizon: float) -> dict[str, Any]:
    """For each row's risk of the event by the horizon."""
    pools = pooled_survival(risks, scored.data.y, scored.data.sides, horizon)
    return {"calibration": pools.to_dict("records"), "calibration_time": horizon}


def ranked(name: str, concordances: list[Concordance | None]) -> dict[str, Any]:
    own, linear = concordances
    if own is None or linear is None:
        return {}
    interval = own.lower, own.upper
    return {name: own.value, f"linear_{name}": linear.value, f"{name}_interval": interval}


def _named(name: str, values: Floats) -> dict[str, float]:
    return {prefix + name: value for prefix, value in zip(_PREFIXES, values.tolist(), strict=True)}


def _log_odds(risks: Floats) -> Floats:
    return logit(risks.clip(_SMALLEST, 1 - _SMALLEST))


class HeldOut(NamedTuple):
    """For some rows, the predictions of three models that were fitted without them."""

    rows: Ints
    model: Floats
    linear: Floats
    mean: Floats
    risks: Floats | None = None  # the model's, of an event by the rows' horizon
    alternatives: Mapping[str, Floats] = {}  # of the same fit's other models, by name
    columns: tuple[str, ...] = ()  # that its formula reads
    everywhere: Floats | None = None  # its predictions for all rows


def mean_predictions(train: Observations, rows: int, likelihood: Likelihood) -> Floats:
    """Without any column: the mean, the rate, the classes' shares or a relative hazard of 1."""
    if likelihood.has_classes and not likelihood.is_binary:
        return np.tile(np.bincount(train.y.astype(int)) / len(train.y), (rows, 1))
    if train.exposure is None and train.censored is None and likelihood.has_intercept:
        return np.full(rows, np.average(train.y, weights=train.precisions))
    return likelihood.mean(np.full(rows, likelihood.constant(train)))


def linear_predictions(train: Observations, X: Floats, likelihood: Likelihood) -> Floats:
    """Ridge regression tuned by leave-one-out, or the family's linear model with a unit penalty.

    The columns are standardised.
    """
    from sklearn.linear_model import LogisticRegression, RidgeCV

    if not likelihood.has_one_predictor:
        return LogisticRegression(max_iter=1000).fit(train.X, train.y).predict_proba(X)
    if likelihood.has_scale and train.censored is None:
        scale = np.abs(train.y).max() or 1.0
        model = RidgeCV(_RIDGE_PENALTIES).fit(train.X, train.y / scale, train.precisions)
        return scale * model.predict(X)
    # A ridge is the same in any rotation, and this one has no more columns than rows.
    axes, unit = np.linalg.svd(train.X, full_matrices=False).Vh.T, 1.0
    seen, held_out = (np.c_[np.ones(len(each)), each @ axes] for each in (train.X, X))
    if likelihood.has_scale:  # The unit is then the scatter that no column explains.
        flat = np.full(len(seen), likelihood.constant(train))
        unit = float(likelihood.working(flat, train).y.std()) or 1.0
    ridge = NormalPrior(np.r_[0, np.ones(len(axes.T))] / unit**2)
    best = fit_linear(seen, train, likelihood, prior=ridge)
    if isinstance(best.likelihood, Ordinal):
        return best.likelihood.probabilities(held_out @ best.parameters)
    return likelihood.mean(held_out @ best.parameters)


@dataclass(frozen=True)
class Validation:
    folds: int
    rows: int
    undefined: int  # Rows for which the formula had no value, and was scored as the mean.
    metric: str
    error: float
    linear_error: float
    mean_error: float
    beats_mean: bool  # By more than chance would explain.
    auc: float | None = None
    linear_auc: float | None = None
    auc_interval: tuple[float, float] | None = None  # 95%
    concordance: float | None = None
    linear_concordance: float | None = None
    concordance_interval: tuple[float, float] | None = None
    log_loss: float | None = None
    linear_log_loss: float | None = None
    mean_log_loss: float | None = None
    brier_score: float | None = None
    linear_brier_score: float | None = None
    mean_brier_score: float | None = None
    calibration_slope: float | None = None
    calibration: list[dict[str, Any]] | None = None  # For each pool of rows of like risk.
    calibration_time: float | None = None  # By which the event is to happen.
    alternatives: dict[str, "Validation"] = field(default_factory=dict)  # On the same rows.
    # With error bars or relative errors: figures that a user can read, for the three models.
    other_errors: dict[str, list[float]] = field(default_factory=dict)
    training_error: float | None = None  # The metric for the final model, on the same rows.
    repeats_kept_together: bool = False
    column_counts: dict[str, int] = field(default_factory=dict)  # The folds that used each.
    prediction_spread: float | None = None  # Between folds, over that between rows.

    @property
    def is_far_above_training(self) -> bool:
        seen = self.error if self.training_error is None else self.training_error
        return self.error > _FAR_ABOVE * seen and self.error - seen > _TRIFLE * self.mean_error

    @property
    def verdict(self) -> str:
        own, linear, mean = self.other_errors.get(
            MEDIAN_MISS, (self.error, self.linear_error, self.mean_error)
        )
        if not self.beats_mean:
            how = "not clearly" if own < 0.99 * mean else "no"
            advice = (
                " A linear model does better than both." if linear < 0.8 * min(mean, own) else ""
            )
            return f"On held-out rows this is {how} better than predicting the mean.{advice}"
        if own < 0.95 * linear:
            return "On held-out rows this beats both the mean and a linear model."
        if own <= 1.05 * linear:
            return "On held-out rows this beats the mean and is level with a linear model."
        return "On held-out rows this beats the mean, but a linear model does better."


def score(
    data: Observations,
    folds: list[HeldOut],
    likelihood: Likelihood,
    classes: tuple[Any, ...] = (),
    *,
    has_outliers: bool = False,
) -> Validation:
    rows = np.concatenate([fold.rows for fold in folds])
    predictions = np.concatenate([[f.model, f.linear, f.mean] for f in folds], axis=1)
    undefined = ~np.isfinite(predictions[0]).reshape(len(rows), -1).all(axis=1)
    predictions[0, undefined] = predictions[2, undefined]
    fold_of = np.repeat(np.arange(len(folds)), [len(fold.rows) for fold in folds])
    if data.strata is not None:  # Hazards compare only the rows of one stratum.
        fold_of = fold_of + len(folds) * data.strata[rows]
    scored = Scored(data.take(rows), classes, fold_of, predictions)
    if classes:
        figures = _by_log_loss(scored) | of_several_classes(
            scored, is_ordered=likelihood.is_ordered
        )
    elif not likelihood.has_intercept:
        figures = _by_pairs(scored, likelihood)
    else:
        figures = _by_misses(scored, likelihood, float(np.ptp(scored.data.y)), has_outliers)
        figures |= of_two_classes(scored) if likelihood.is_binary else {}
    if likelihood.ratio and not likelihood.has_classes:
        figures |= of_ratios(scored, likelihood)
    if risks := [fold.risks for fold in folds if fold.risks is not None]:
        figures |= of_risks(scored, np.nan_to_num(np.concatenate(risks), nan=0.5), data.horizon)
    error, linear_error, mean_error = map(float, figures.pop("errors"))
    return Validation(
        folds=len(folds),
        rows=len(rows),
        undefined=int(undefined.sum()),
        error=error,
        linear_error=linear_error,
        mean_error=mean_error,
        **figures,
    )


def _by_misses(
    scored: Scored, likelihood: Likelihood, spread: float, has_outliers: bool
) -> dict[str, Any]:
    data, scale = scored.data, spread or 1.0
    expected = scored.predictions * (1.0 if data.exposure is None else data.exposure)
    misses = np.array([likelihood.misses(each, data.y) for each in expected])
    misses[data.sides * (expected - data.y) > 0] = 0.0  # Past a row's limit, nothing is missed.
    # The cap keeps the square of a wild prediction finite.
    squares = np.fmin(np.abs(misses) / scale, 1e100) ** 2
    losses = data.precisions * squares
    figures: dict[str, Any] = {
        "metric": likelihood.error_name if data.sigma is None else "weighted RMSE",
        "errors": [likelihood.error(scale * each) for each in np.sqrt(losses.mean(axis=1))],
        "beats_mean": spread > 0 and _is_clear_gain(losses[0], losses[2], data.row_groups),
    }
    if data.sigma is not None:
        figures["other_errors"] = {
            "RMSE": (scale * np.sqrt(squares.mean(axis=1))).tolist(),
            "RMSE in error bars": [float(each / data.typical_sigma) for each in figures["errors"]],
        }
    elif likelihood.has_relative_errors:
        shares = np.median(np.abs(misses) / data.y, axis=1)
        figures["other_errors"] = {"median miss in %": (100 * shares).tolist()}
        figures["beats_mean"] = spread > 0 and _is_clear_gain(*_log_losses(scored), data.row_groups)
    if has_outliers:
        # A wild value adds alike to every model's absolute miss, and so leaves their gaps alone.
        sizes = np.abs(misses) * np.sqrt(data.precisions)
        gaps = sizes - sizes.min(axis=0)
        figures["other_errors"] = figures.get("other_errors", {}) | {
            MEDIAN_MISS: np.median(sizes, axis=1).tolist()
        }
        figures["beats_mean"] = _is_clear_gain(gaps[0], gaps[2], data.row_groups)
    if data.censored is None:
        return figures
    return figures | ranked("concordance", scored.concordances(data.y, expected))


def _log_losses(scored: Scored) -> tuple[Floats, Floats]:
    """Of the model and the other folds' geometric mean, so that the largest rows do not decide."""
    logs, folds = np.log(scored.data.y), scored.fold_of
    others = np.maximum(len(logs) - np.bincount(folds), 1)
    flat = ((logs.sum() - np.bincount(folds, logs)) / others)[folds]
    misses = np.array([np.log(scored.predictions[0].clip(1e-300)), flat]) - logs
    misses[scored.data.sides * misses > 0] = 0.0
    return misses[0] ** 2, misses[1] ** 2


def _by_log_loss(scored: Scored) -> dict[str, Any]:
    losses = log_losses(scored.predictions, scored.data.y)
    beats_mean = _is_clear_gain(losses[0], losses[2], scored.data.row_groups)
    return {"metric": "log-loss", "errors": losses.mean(axis=1), "beats_mean": beats_mean}


def _by_pairs(scored: Scored, likelihood: Likelihood) -> dict[str, Any]:
    """A higher hazard means a shorter time."""
    own, linear = scored.concordances(scored.data.y, -scored.predictions)
    if own is None or linear is None:
        raise ValueError("No fold holds two rows of which one is known to have lasted longer.")
    return ranked("concordance", [own, linear]) | {
        "metric": likelihood.error_name,
        "errors": [1 - own.value, 1 - linear.value, 0.5],
        "beats_mean": own.value - 0.5 > _CLEAR_GAIN * own.standard_error,
    }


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
