"""Simulated tables whose relevant columns are known. Columns are standard normal."""

import zlib
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from fewterms._common.arrays import Bools, Floats


class Problem(NamedTuple):
    X: Floats
    y: Floats
    relevant: Bools
    family: str = "gaussian"


Design = Callable[[Generator], Problem]
Columns = Callable[[Generator], Floats]


def autoregressive(rng: Generator, n: int, p: int, r: float) -> Floats:
    """Columns i and j have correlation r ** |i - j|."""
    X = rng.standard_normal((n, p))
    for j in range(1, p):
        X[:, j] = r * X[:, j - 1] + np.sqrt(1 - r * r) * X[:, j]
    return X


def blocks(rng: Generator, n: int, p: int, r: float, count: int, width: int = 3) -> Floats:
    """The first `count` runs of `width` columns have correlation r within the run."""
    X = rng.standard_normal((n, p))
    shared = np.repeat(rng.standard_normal((n, count)), width, axis=1)
    X[:, : count * width] = np.sqrt(r) * shared + np.sqrt(1 - r) * X[:, : count * width]
    return X


def near_copy(rng: Generator) -> Floats:
    X = rng.standard_normal((40, 20))
    X[:, 19] = X[:, 4] + 0.25 * X[:, 19]
    return X


def respond(rng: Generator, X: Floats, beta: Floats, noise: float, family: str) -> Problem:
    signal = X @ beta
    if family == "binomial":
        y = rng.binomial(1, expit(signal))
    elif family == "poisson":
        y = rng.poisson(np.exp(signal))
    else:
        return Problem(X, signal + noise * rng.standard_normal(len(X)), beta != 0)
    return Problem(X, y.astype(float), beta != 0, family)


def fixed(
    columns: Columns, effects: dict[int, float], noise: float = 1, family: str = "gaussian"
) -> Design:
    """`effects` maps columns, counted from 1, to their coefficients."""

    def design(rng: Generator) -> Problem:
        X = columns(rng)
        beta = np.array([effects.get(j + 1, 0.0) for j in range(X.shape[1])])
        return respond(rng, X, beta, noise, family)

    return design


def ar(n: int, p: int, r: float = 0.5) -> Columns:
    return partial(autoregressive, n=n, p=p, r=r)


def random_design(rng: Generator) -> Problem:
    n, p = rng.choice([50, 100, 200]), rng.choice([10, 30, 100, 300])
    r, explained = rng.choice([0, 0.5, 0.8]), rng.choice([0.5, 0.7, 0.9])
    where = rng.choice(p, rng.integers(2, 9), replace=False)
    beta = np.zeros(p)
    beta[where] = rng.uniform(1, 2, len(where)) * rng.choice([-1, 1], len(where))
    variance = beta[where] @ r ** np.abs(where[:, None] - where) @ beta[where]
    noise = np.sqrt(variance * (1 - explained) / explained)
    return respond(rng, autoregressive(rng, n, p, r), beta, noise, "gaussian")


def uneven_design(rng: Generator) -> Problem:
    """Unlike the others: effects of very different sizes, skewed columns, heavy-tailed noise."""
    n, p = rng.choice([40, 80, 160, 400]), rng.choice([15, 60, 240])
    X = blocks(rng, n, p, rng.choice([0.2, 0.6]), count=p // 5, width=5)
    X[:, ::3] = np.exp(X[:, ::3] / 2)
    X[:, 1::6] = X[:, 1::6] > 0.5
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    where = rng.choice(p, rng.integers(1, 11), replace=False)
    beta = np.zeros(p)
    beta[where] = 10 ** rng.uniform(-1, 0, len(where)) * rng.choice([-1, 1], len(where))
    signal, explained = X @ beta, rng.choice([0.4, 0.75, 0.95])
    noise = rng.standard_t(5, n) * np.sqrt(3 / 5 * signal.var() * (1 - explained) / explained)
    return Problem(X, signal + noise, beta != 0)


CLASSIC = {1: 3, 2: 1.5, 5: 2}
CANCELLING = {1: 3.0, 2: 3, 3: -2, 4: 3, 5: 3, 6: -2}
SPREAD = {5: 1.0, 10: 2, 15: 3}

FIXED: dict[str, Design] = {
    **{f"a, n={n}, noise {s}": fixed(ar(n, 8), CLASSIC, s) for n in (50, 100) for s in (1, 3, 6)},
    **{
        f"b, weakest {weak}": fixed(
            partial(blocks, n=100, p=20, r=0.7, count=1), {1: weak, 2: 2, 3: 3}, 3
        )
        for weak in (0.5, 1)
    },
    **{
        f"c, n={n}": fixed(partial(blocks, n=n, p=40, r=0.9, count=2), CANCELLING, 6)
        for n in (50, 100)
    },
    "d, independent": fixed(ar(40, 20, 0), SPREAD),
    "d, near copy": fixed(near_copy, SPREAD),
    **{f"e, noise {s}": fixed(ar(100, 500), {**CLASSIC, 100: -1.5, 300: 1}, s) for s in (1, 2)},
    "dense": fixed(ar(100, 10), dict.fromkeys(range(1, 9), 1), 1.5),
    "single": fixed(ar(100, 40), {11: 1}, 2),
    "many": fixed(ar(200, 100), {10 * k + 1: 0.5 * (-1) ** k for k in range(10)}, 1.5),
}
NOISE: dict[str, Design] = {
    **{f"noise, p={p}": fixed(ar(100, p), {}) for p in (20, 500)},
    "noise, n=20, p=5": fixed(ar(20, 5), {}),
    "noise, logistic": fixed(ar(60, 10), {}, family="binomial"),
}
DESIGNS: dict[str, Design] = {
    **FIXED,
    **NOISE,
    "logistic": fixed(ar(200, 20), CLASSIC, family="binomial"),
    "poisson": fixed(ar(150, 30), {1: 0.5, 2: 0.25, 5: -0.35}, family="poisson"),
    "random": random_design,
    "more random": random_design,
    "uneven": uneven_design,
}


def draw(design: str, seed: int) -> Problem:
    return DESIGNS[design](np.random.default_rng([seed, zlib.crc32(design.encode())]))
