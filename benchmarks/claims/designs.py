"""Tables whose true slope in `x` is known, each with an oracle that is valid for it."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
from numpy.random import Generator
from scipy import stats
from scipy.special import expit
from statsmodels.discrete.conditional_models import ConditionalLogit
from statsmodels.imputation.mice import MICE, MICEData

from fewterms._common.arrays import Floats

LEVEL = 0.9


class Table(NamedTuple):
    X: pd.DataFrame
    y: Floats
    oracle: Callable[[], tuple[float, float]] | None  # the slope's interval
    family: str = "auto"
    given: dict[str, Any] = {}  # noqa: RUF012


Design = Callable[[Generator, float], Table]  # given the true slope
DESIGNS: dict[str, Design] = {}


def design(draw: Design) -> Design:
    DESIGNS[draw.__name__.replace("_", " ")] = draw
    return draw


def _table(x: Floats, rng: Generator) -> pd.DataFrame:
    return pd.DataFrame({"x": x, "u": rng.normal(size=len(x)), "w": rng.normal(size=len(x))})


def _ends(result: Any, place: int = 1) -> tuple[float, float]:
    return tuple(np.asarray(result.conf_int(1 - LEVEL))[place])


def _ols(x: Floats, y: Floats, **errors: Any) -> Callable[[], tuple[float, float]]:
    return lambda: _ends(sm.OLS(y, sm.add_constant(x)).fit(use_t=True, **errors))


def _glm(x: Floats, y: Floats, family: Any, **errors: Any) -> Callable[[], tuple[float, float]]:
    return lambda: _ends(sm.GLM(y, sm.add_constant(x), family).fit(**errors))


def _two_stage(x: Floats, y: Floats, groups: Floats) -> Callable[[], tuple[float, float]]:
    """The t interval of the groups' own slopes."""

    def ends() -> tuple[float, float]:
        slopes = [np.polyfit(x[groups == g], y[groups == g], 1)[0] for g in np.unique(groups)]
        return stats.ttest_1samp(slopes, 0).confidence_interval(LEVEL)

    return ends


def _on_means(x: Floats, y: Floats, groups: Floats) -> Callable[[], tuple[float, float]]:
    return _ols(*(np.bincount(groups, each) / np.bincount(groups) for each in (x, y)))


@design
def clean(rng: Generator, slope: float) -> Table:
    x = rng.uniform(0, 3, 40)
    y = rng.normal(2 + slope * x)
    return Table(_table(x, rng), y, _ols(x, y))


@design
def ten_rows(rng: Generator, slope: float) -> Table:
    x = rng.uniform(0, 3, 10)
    y = rng.normal(2 + slope * x, 0.5)
    return Table(_table(x, rng), y, _ols(x, y))


@design
def growing_noise(rng: Generator, slope: float) -> Table:
    x = rng.lognormal(0, 0.7, 60)
    y = rng.normal(2 + slope * x, 0.1 + 0.5 * x)
    return Table(_table(x, rng), y, _ols(x, y, cov_type="HC3"))


@design
def skewed_noise(rng: Generator, slope: float) -> Table:
    x = rng.uniform(0, 3, 40)
    y = slope * x + rng.exponential(1, 40) - 1
    return Table(_table(x, rng), y, _ols(x, y))


@design
def heavy_tails(rng: Generator, slope: float) -> Table:
    x = rng.uniform(0, 3, 40)
    y = slope * x + 0.7 * rng.standard_t(3, 40)
    return Table(_table(x, rng), y, _ols(x, y))


@design
def leverage(rng: Generator, slope: float) -> Table:
    x = np.r_[rng.uniform(0, 1, 28), 4, 6]
    y = rng.normal(2 + slope * x)
    return Table(_table(x, rng), y, _ols(x, y))


@design
def drift(rng: Generator, slope: float) -> Table:
    x, lags = np.linspace(0, 3, 80), np.abs(np.arange(80)[:, None] - np.arange(80))
    y = slope * x + 0.6 * np.linalg.cholesky(0.6**lags) @ rng.normal(size=80)
    oracle = sm.GLS(y, sm.add_constant(x), 0.6**lags)  # It is told the correlation.
    return Table(_table(x, rng), y, lambda: _ends(oracle.fit()))


@design
def triplicates(rng: Generator, slope: float) -> Table:
    settings, X = np.arange(20).repeat(3), _table(rng.uniform(0, 3, 20), rng)
    X = X.iloc[settings].reset_index(drop=True)
    y = rng.normal(5 + slope * X["x"] + 0.7 * rng.normal(size=20)[settings], 0.1)
    return Table(X, y, _on_means(X["x"], y, settings))


def _subjects(rng: Generator, slope: float, sizes: Floats, spread: float) -> Table:
    groups = np.arange(len(sizes)).repeat(sizes)
    x = np.concatenate([np.linspace(0, 3, size) for size in sizes])
    levels, slopes = rng.normal([[5], [slope]], [[1], [spread]], (2, len(sizes)))
    y = rng.normal(levels[groups] + slopes[groups] * x, 0.5)
    return Table(_table(x, rng), y, _two_stage(x, y, groups), given={"row_groups": groups})


@design
def subjects(rng: Generator, slope: float) -> Table:
    return _subjects(rng, slope, np.full(18, 6), 0.0)


@design
def subjects_whose_slopes_differ(rng: Generator, slope: float) -> Table:
    return _subjects(rng, slope, np.full(18, 6), 0.6)


@design
def five_subjects(rng: Generator, slope: float) -> Table:
    return _subjects(rng, slope, np.full(5, 8), 0.3)


@design
def unequal_groups(rng: Generator, slope: float) -> Table:
    return _subjects(rng, slope, np.array([3, 3, 3, 4, 4, 4, 5, 6, 8, 10, 20, 40]), 0.4)


@design
def treated_by_group(rng: Generator, slope: float) -> Table:
    groups = np.arange(12).repeat(6)
    x = 2.0 * (groups % 2)
    y = rng.normal(slope * x + 0.5 * rng.normal(size=12)[groups], 0.5)
    return Table(_table(x, rng), y, _on_means(x, y, groups), given={"row_groups": groups})


@design
def poisson_counts(rng: Generator, slope: float) -> Table:
    x = rng.uniform(0, 2, 60)
    y = rng.poisson(np.exp(0.3 + slope * x))
    return Table(_table(x, rng), y, _glm(x, y, sm.families.Poisson()), "poisson")


@design
def overdispersed_counts(rng: Generator, slope: float) -> Table:
    x = rng.uniform(0, 2, 120)
    y = rng.poisson(np.exp(1.5 + slope * x) * rng.gamma(1.5, 1 / 1.5, 120))
    return Table(_table(x, rng), y, _glm(x, y, sm.families.Poisson(), cov_type="HC0"), "poisson")


@design
def counts_with_many_zeros(rng: Generator, slope: float) -> Table:
    x = rng.uniform(0, 2, 150)
    y = rng.poisson(np.exp(1.2 + slope * x)) * (rng.random(150) < 0.6)
    return Table(_table(x, rng), y, _glm(x, y, sm.families.Poisson(), cov_type="HC0"), "poisson")


@design
def rare_events(rng: Generator, slope: float) -> Table:
    x = rng.normal(0, 1.5, 250)
    y = 1 * (rng.random(250) < expit(-3 + slope * x))
    return Table(_table(x, rng), y, _glm(x, y, sm.families.Binomial()), "binomial")


@design
def yes_or_no_in_subjects(rng: Generator, slope: float) -> Table:
    groups, x = np.arange(50).repeat(5), rng.normal(0, 1.2, 250)
    y = 1 * (rng.random(250) < expit(slope * x + 1.5 * rng.normal(size=50)[groups]))

    def oracle() -> tuple[float, float]:
        return _ends(ConditionalLogit(y, x[:, None], groups=groups).fit(disp=0), 0)

    return Table(_table(x, rng), y, oracle, "binomial", {"row_groups": groups})


@design
def survival(rng: Generator, slope: float) -> Table:
    x = rng.normal(size=80)
    times, ends = rng.exponential(np.exp(-slope * x)), rng.exponential(2, 80)
    y, censored = np.minimum(times, ends), ends < times

    def oracle() -> tuple[float, float]:
        return _ends(sm.PHReg(y, x[:, None], ~censored).fit(), 0)

    return Table(_table(x, rng), y, oracle, "cox", {"censored": censored})


@design
def confounded(rng: Generator, slope: float) -> Table:
    Z = rng.normal(size=(300, 20))
    x = 1.0 * (rng.random(300) < expit(0.45 * Z[:, :5].sum(axis=1)))
    y = rng.normal(slope * x + 0.12 * Z[:, :5].sum(axis=1))
    X = pd.DataFrame(Z).add_prefix("z").assign(x=x)
    return Table(X, y, _ols(np.c_[x, Z], y))


@design
def mostly_zero(rng: Generator, slope: float) -> Table:
    x = rng.uniform(0, 3, 60)
    y = rng.exponential(3 + slope * x) * (np.arange(60) % 8 == 0)
    return Table(_table(x, rng), y, None)


def _with_blanks(rng: Generator, slope: float, share: float, follows_target: bool) -> Table:
    """The oracle is statsmodels' chained equations."""
    u = rng.normal(size=120)
    x = 0.6 * u + rng.normal(0, 0.8, 120)
    y = rng.normal(slope * x)
    chances = 2 * share * (expit(2 * y) if follows_target else 0.5)
    X = pd.DataFrame({"x": np.where(rng.random(120) < chances, np.nan, x), "u": u})

    def oracle() -> tuple[float, float]:
        np.random.seed(rng.integers(2**31))  # noqa: NPY002  It has no generator of its own.
        return _ends(MICE("y ~ x", sm.OLS, MICEData(X.assign(y=y)), n_skip=0).fit(2, 10))

    return Table(X, y, oracle)


for _share, _follows in product((0.1, 0.4), (False, True)):
    _name = f"{_share:.0%} blank {'by the target' if _follows else 'at random'}"
    DESIGNS[_name] = partial(_with_blanks, share=_share, follows_target=_follows)


@design
def survival_in_strata(rng: Generator, slope: float) -> Table:
    strata = np.arange(120) % 4
    x = rng.normal(0.5 * strata)
    times = rng.exponential(np.exp(-slope * x)) ** (1 / (1 + strata)) * (1 + strata)
    y, censored = np.minimum(times, 3), times > 3

    def oracle() -> tuple[float, float]:
        return _ends(sm.PHReg(y, x[:, None], ~censored, strata=strata).fit(), 0)

    return Table(_table(x, rng), y, oracle, "cox", {"censored": censored, "strata": strata})
