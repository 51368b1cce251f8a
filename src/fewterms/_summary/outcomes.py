"""What is added for a formula of odds, rates or hazards: its ratios, baseline and points."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._model.fitted import FittedModel
from fewterms._model.likelihoods import Cox, Likelihood, Ordinal
from fewterms._summary.content import Section
from fewterms._summary.effects import Effects, ratio_section, ratios
from fewterms._summary.numbers import Figures, round_grid
from fewterms._summary.points import points
from fewterms._validation.sample import Sample

_TIMES = 6


@np.errstate(all="ignore")
def on_outcome(
    model: FittedModel, encoding: Encoding, sample: Sample
) -> tuple[list[Section], dict[str, Any]]:
    """Sections, and the keys that they add to the record."""
    likelihood = model.likelihood
    if not likelihood.ratio:
        return [], {}
    effects = Effects.of(model, encoding, sample)
    rows, table = ratios(effects), points(effects, partial(_meanings, likelihood, sample))
    baseline = _baseline(likelihood, sample)
    sections = [ratio_section(likelihood.ratio.replace("_", " "), rows)] if rows else []
    record = {"ratios": rows, "points": table and table._asdict()}
    if baseline is not None:
        record["baseline"] = baseline.to_dict("records")
        sections.append(_baseline_section(baseline, is_survival=isinstance(likelihood, Cox)))
    return sections + (table.sections() if table else []), record


def _meanings(likelihood: Likelihood, sample: Sample, eta: Floats) -> dict[str, Floats]:
    if isinstance(likelihood, Ordinal):
        chances = zip(sample.classes, likelihood.probabilities(eta).T, strict=True)
        return {f"P({label})": each for label, each in chances}
    if isinstance(likelihood, Cox):
        survival = likelihood.survival(eta, np.array([sample.horizon]))[:, 0]
        return {likelihood.gives: np.exp(eta), f"survival at {sample.horizon:g}": survival}
    count = "expected count" if sample.exposure is None else "rate"
    return {"probability" if likelihood.is_binary else count: likelihood.mean(eta)}


def _baseline(likelihood: Likelihood, sample: Sample) -> pd.DataFrame | None:
    """Of a row for which the formula gives 1."""
    if isinstance(likelihood, Cox):
        times = round_grid(0, likelihood.longest_time, _TIMES)[1:]
        at_risk = (sample.y >= times[:, None]).sum(axis=1)
        survival = likelihood.survival(np.zeros(1), times)[0]
        return pd.DataFrame({"time": times, "survival": survival, "rows at risk": at_risk})
    if isinstance(likelihood, Ordinal):
        logs = np.array(likelihood.baseline)
        table = {"a class above": sample.classes[:-1], "odds": np.exp(logs)}
        return pd.DataFrame(table | {"probability": expit(logs)})
    return None


def _baseline_section(baseline: pd.DataFrame, *, is_survival: bool) -> Section:
    rule = "multiply these odds by the formula."
    if is_survival:
        baseline = baseline.assign(time=[Figures(f"{time:.6g}") for time in baseline["time"]])
        rule = "raise the survival to the power of the formula, or use 'fewterms predict --times'."
    sentence = f"For a row where the formula gives 1. For any other, {rule}"
    return Section("Baseline", [sentence], baseline)
