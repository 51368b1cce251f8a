"""What a reviewer asks of a model of classes, counts or times, from held-out rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from fewterms._common.arrays import Floats, Ints
from fewterms._model.likelihoods import Binomial, Likelihood
from fewterms._validation.calibration import calibration_slope, pooled_shares, pooled_survival
from fewterms._validation.concordance import Concordance, concordance
from fewterms._validation.sample import Sample

_SMALLEST = 1e-15  # of a probability, so that one wrong certainty has a finite loss
_PREFIXES = ("", "linear_", "mean_")


class Scored(NamedTuple):
    """The held-out rows of all folds."""

    sample: Sample
    fold_of: Ints
    predictions: Floats  # [this model, the linear one or the mean; row], and [class] if several

    def concordances(self, y: Floats, scores: Floats) -> list[Concordance | None]:
        """Of this model and the linear one."""
        censored, groups = self.sample.censored, self.sample.groups
        return [concordance(y, each, self.fold_of, censored, groups) for each in scores[:2]]

    def slope(self, eta: Floats, y: Floats, likelihood: Likelihood) -> float | None:
        data = self.sample.observations(np.empty((len(y), 0)), y)
        return calibration_slope(eta, self.fold_of, data, likelihood)


def log_losses(probabilities: Floats, y: Floats) -> Floats:
    """`[model, row]`, from `[model, row, class]`."""
    return -np.log(probabilities[:, np.arange(len(y)), y.astype(int)].clip(_SMALLEST))


def of_two_classes(scored: Scored) -> dict[str, Any]:
    y, risks = scored.sample.y, scored.predictions
    both = np.stack([1 - risks, risks], axis=-1)
    return {
        **_named("log_loss", log_losses(both, y).mean(axis=1)),
        **_named("brier_score", ((risks - y) ** 2).mean(axis=1)),
        **ranked("auc", scored.concordances(y, risks)),
        "calibration_slope": scored.slope(_log_odds(risks[0]), y, Binomial()),
        "calibration": pooled_shares(risks[0], y).to_dict("records"),
    }


def of_several_classes(scored: Scored, *, is_ordered: bool) -> dict[str, Any]:
    y, risks, labels = scored.sample.y, scored.predictions, scored.sample.classes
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
    return {"calibration_slope": scored.slope(eta, scored.sample.y, likelihood)}


def of_risks(scored: Scored, risks: Floats, horizon: float) -> dict[str, Any]:
    """For each row's risk of the event by the horizon."""
    pools = pooled_survival(risks, scored.sample.y, scored.sample.sides, horizon)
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
