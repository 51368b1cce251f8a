"""False alarms and power in every family, and with rows in groups."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from benchmarks.selection.claims.study import Case, Record, Study, cells, generator, scored
from benchmarks.selection.designs import autoregressive
from fewterms import EnsembleSelector
from fewterms._common.arrays import Floats

# Given a predictor, the arguments of `fit` that follow X.
RefitTask = Callable[[Generator, Floats], dict[str, Any]]


def _overdispersed(rng: Generator, eta: Floats) -> dict[str, Any]:
    return {"y": rng.poisson(np.exp(1.5 + eta / 2) * rng.gamma(2, 0.5, len(eta)))}


def _rates(rng: Generator, eta: Floats) -> dict[str, Any]:
    exposure = rng.uniform(0.5, 5, len(eta))
    return {"y": rng.poisson(exposure * np.exp(eta / 2)), "exposure": exposure}


def _survival(rng: Generator, eta: Floats) -> dict[str, Any]:
    times, ends = rng.exponential(np.exp(-eta)), rng.exponential(2.5, len(eta))
    return {"y": np.minimum(times, ends), "censored": times > ends}


def _below_a_limit(rng: Generator, eta: Floats) -> dict[str, Any]:
    y = rng.normal(eta)
    limit = np.quantile(y, 0.3)
    return {"y": np.maximum(y, limit), "censored": -1 * (y < limit)}


def _classes(rng: Generator, eta: Floats) -> dict[str, Any]:
    return {"y": (np.outer(eta, [0, 1.5, -0.5]) + rng.gumbel(size=(len(eta), 3))).argmax(axis=1)}


def _grouped(outcome: RefitTask, rng: Generator, eta: Floats) -> dict[str, Any]:
    groups = np.arange(len(eta)) // _GROUP_SIZE
    return outcome(rng, eta + rng.normal(size=len(eta))[groups]) | {"row_groups": groups}


def _normal(rng: Generator, eta: Floats) -> dict[str, Any]:
    return {"y": rng.normal(eta)}


def _yes_or_no(rng: Generator, eta: Floats) -> dict[str, Any]:
    return {"y": rng.binomial(1, expit(1.5 * eta))}


_GROUP_SIZE = 4
OUTCOMES: dict[str, tuple[str, RefitTask]] = {
    "gaussian": ("gaussian", _normal),
    "lognormal": ("lognormal", lambda rng, eta: {"y": rng.lognormal(eta)}),
    "student": ("student", lambda rng, eta: {"y": eta + rng.standard_t(2, len(eta))}),
    "binomial": ("binomial", _yes_or_no),
    "multinomial": ("multinomial", _classes),
    "ordinal": (
        "ordinal",
        lambda rng, eta: {"y": np.digitize(rng.logistic(1.5 * eta), [-1, 0, 1])},
    ),
    "poisson": ("poisson", lambda rng, eta: {"y": rng.poisson(np.exp(0.7 + eta / 2))}),
    "negative_binomial": ("negative_binomial", _overdispersed),
    "cox": ("cox", _survival),
    "gaussian, censored": ("gaussian", _below_a_limit),
    "poisson, with exposure": ("poisson", _rates),
    "poisson, overdispersed": ("poisson", _overdispersed),
    "gaussian, in groups": ("gaussian", partial(_grouped, _normal)),
    "binomial, in groups": ("binomial", partial(_grouped, _yes_or_no)),
}
_SIZES = {
    "noise, 20 x 5": (20, 5, 200),
    "noise, 100 x 20": (100, 20, 100),
    "noise, 60 x 200": (60, 200, 30),
    "effects, 200 x 20": (200, 20, 10),
}


def _run(design: str, size: str, seed: int) -> list[Record]:
    (family, outcome), (n, p, _) = OUTCOMES[design], _SIZES[size]
    rng, relevant = generator(design + size, seed), np.zeros(p, dtype=bool)
    X, eta = autoregressive(rng, n, p, 0.5), np.zeros(n)
    if "groups" in design:  # Half of the columns describe the group, and not the row.
        X[:, ::2] = X[np.arange(n) // _GROUP_SIZE, ::2]
    if size.startswith("effects"):
        eta = 0.8 * X[:, 0] - 0.5 * (X[:, 5] ** 2 - 1) + 0.8 * X[:, 9] * X[:, 15]
        relevant[[0, 5, 9, 15]] = True
    selector = EnsembleSelector(family=family, random_state=seed).fit(X, **outcome(rng, eta))
    result = scored(selector.support_, relevant)
    return [{"value": result["f1"] if relevant.any() else result["false"] > 0}]


def _cases() -> Iterator[Case]:
    for design in OUTCOMES:
        for size, (_, _, runs) in _SIZES.items():
            yield Case(design, size, runs, partial(_run, design, size))


def _tables(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    table = cells(runs, "value", digits=3)
    noise = runs[runs["method"].str.startswith("noise")]
    table.insert(0, "all noise", noise.groupby("design")["value"].mean().map("{:.3f}".format))
    return {"Share of runs that select from noise, and F1 with effects": table}


STUDY = Study(_cases, _tables)
