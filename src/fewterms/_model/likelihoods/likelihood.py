"""What fewterms has to know about a distribution of the target."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from fewterms._common.arrays import Bools, Floats
from fewterms._common.limits import MAX_CLASSES
from fewterms._common.settings import SettingError
from fewterms._expression.building import substituted
from fewterms._expression.parsing import parse
from fewterms._expression.tree import Tree, fold
from fewterms._expression.values import leaf_values
from fewterms._kernels.trees.operators import NUMBER, VARIABLE
from fewterms._model.curvature import Quadratic, weighted_gram
from fewterms._model.observations import Observations

# A row's working weight, as a share of the largest, is at least this, so that its working
# response stays finite.
_LEAST_WEIGHT = 1e-9
_SCORING_STEPS, _SETTLED = 200, 1e-12

# A slope that varies by less than this share of its size is an intercept's, with rounding.
_FLAT = 1e-12


@dataclass(frozen=True)
class Likelihood(ABC):
    """A distribution for each row, given the row's predictor `eta`.

    The fields are its own parameters, such as a scale. They are saved under their names.
    """

    name: ClassVar[str]
    describes: ClassVar[str]  # the targets that it is for, in words
    link: ClassVar[str] = "mean"  # eta, as a formula in `mean`
    inverse_link: ClassVar[str] = "eta"
    gives: ClassVar[str] = ""  # what the formula gives, if that is not the target
    ratio: ClassVar[str | None] = None  # what exp(coefficient) is called, if it means anything
    error_name: ClassVar[str] = "RMSE"  # of held-out rows
    takes: ClassVar[tuple[str, ...]] = ()  # of sigma, exposure, censored, trials and strata
    has_classes: ClassVar[bool] = False
    is_binary: ClassVar[bool] = False
    is_ordered: ClassVar[bool] = False
    has_intercept: ClassVar[bool] = True  # whether adding a constant to eta changes anything
    has_scale: ClassVar[bool] = False  # whether the size of the noise is fitted
    has_relative_errors: ClassVar[bool] = False  # whether the noise is a share of the value
    breeds_means: ClassVar[bool] = False  # whether the search breeds the mean, not eta
    cumulant: ClassVar[str | None] = None  # if the selection kernels can refit it exactly
    has_one_predictor: ClassVar[bool] = True  # so that one formula can give it
    couples_rows: ClassVar[bool] = False  # whether one row's predictor bears on another's loss

    @abstractmethod
    def constant(self, data: Observations) -> float:
        """The best predictor that is the same in every row, or one near it."""

    @abstractmethod
    def deviances(self, eta: Floats, data: Observations) -> Floats:
        """Twice the log-likelihood that each observation falls short of its best."""

    @abstractmethod
    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        """The log-likelihood of all rows to second order at `eta`."""

    @abstractmethod
    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        """The ends of a band for new rows, whose predictors have this variance."""

    @property
    def predicts_target(self) -> bool:
        """Whether the formula's value can be set beside the target's: it is no chance or ratio."""
        return self.has_intercept and not self.has_classes

    def is_least_squares(self, data: Observations) -> bool:
        """Whether the most likely predictor for these rows is the least-squares fit to `y`."""
        return False

    def has_fixed_weights(self, data: Observations) -> bool:
        """Whether `working` is the same at any predictor."""
        return self.is_least_squares(data)

    def admits_exact_laws(self, data: Observations) -> bool:
        """Whether these rows could follow a formula without noise, as no count or class does."""
        return self.has_scale and data.censored is None

    def kernel(self, data: Observations) -> str | None:
        """The cumulant with which the selection kernels refit these rows exactly, if they can."""
        return self.cumulant if data.is_plain else None

    def as_normal(self, data: Observations) -> "Likelihood | None":
        """The normal family, if it gives the same formula and the rows have no bars or limits."""
        return None

    def extent(self, eta: Floats, data: Observations) -> tuple[float, float]:
        """The middle and the size of the formula's values on these rows, given a rough fit."""
        return 0.0, max(1.0, float(self.mean(eta).max()))

    def target_range(self, data: Observations) -> float:
        """Of the values that the formula stands for. A chance or a ratio needs no limit."""
        return float(np.ptp(data.rates.y)) if self.predicts_target else np.inf

    def scales_of_sums(self, eta: Floats, weights: Floats) -> list[tuple[Floats, Floats, bool]]:
        """What a sum of terms may follow: the values, their weights, and whether they are means."""
        return [(eta, weights, False)]

    def link_change(self, moves: Floats) -> float:
        """The largest of a predictor's moves, as far as they can flatten the likelihood."""
        return float(np.abs(moves).max()) if self.can_separate else 0.0

    def least_losses(self, data: Observations) -> Floats | float:
        """Each observation's negative log-likelihood at its best predictor."""
        return 0.0

    def admits(self, y: Floats) -> Bools:
        return np.isfinite(y)

    def check(self, data: Observations) -> None:
        """Raise ValueError if these rows cannot be fitted."""
        if data.censored is not None and data.censored.all():
            raise ValueError("Every row is censored: with no event or exact value, nothing fits.")

    def suits(self, data: Observations) -> bool:
        """Whether `family="auto"` should try it."""
        return True

    @property
    def is_strained(self) -> bool:
        """Whether, as fitted, it is at the end of what it can describe."""
        return False

    def describe_noise(self) -> str:
        """What a user must know about the fitted likelihood, if anything."""
        return ""

    def discounts(self, eta: Floats, data: Observations) -> Floats:
        """The factor on each row's weight for lying far from the formula."""
        return np.ones(len(eta))

    def outliers(self, eta: Floats, data: Observations) -> Bools:
        """The rows that are discounted as wild."""
        return np.zeros(len(eta), dtype=np.bool_)

    def contrasts(self, data: Observations) -> Floats:
        """`[predictor, coefficient]`: how a column's coefficients move a row's predictors."""
        return np.ones((1, 1))

    def allowing_for(self, constants: int, data: Observations) -> Self:
        """For a fit of so many constants, which can pass exactly through as many rows."""
        return self

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        """With the likelihood's own parameters at their most likely."""
        return self

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        """With those parameters as errors and bands need them, after a fit that left `freedom`."""
        return self.fitted_to(eta, data)

    def restricted(self, eta: Floats, slopes: Floats, rank: float, data: Observations) -> Self:
        """Calibrated after a fit of `rank` parameters with these slopes, as REML does."""
        return self.calibrated(eta, data, max(data.count - rank, 1.0))

    def widened(self) -> "Likelihood":
        """The same family, with a calibration that allows for more scatter than it has."""
        return self

    @property
    def overdispersion(self) -> float:
        """By how much it was widened."""
        return 1.0

    def scattered(self, variances: Floats) -> Self:
        """For the bands of rows whose noise has these multiples of the usual variance."""
        return self

    @property
    def for_paths(self) -> "Likelihood":
        """One for the same mean, on which a path of reweighted lassos settles."""
        return self

    @property
    def within_groups(self) -> "Likelihood":
        """The family that the rows follow, given any intercepts of their groups."""
        return self

    @property
    def between(self) -> float:
        """The variance of those intercepts."""
        return 0.0

    def offsets(self, eta: Floats, data: Observations) -> Floats | float:
        """The most probable intercept of each row's group."""
        return 0.0

    def steady_weights(self, data: Observations) -> Floats | None:
        """A stand-in for the rows' weights at any predictor, if quadrature cannot serve."""
        return None

    def effective_rows(self, data: Observations) -> float:
        """The observations; for a yes or no, those of the rarer class."""
        return float(self.telling_rows(data).sum(axis=1).min()) if self.is_binary else data.count

    def telling_rows(self, data: Observations) -> Floats:
        """`[kind, row]`: a set of rows tells no more than its least total of a kind."""
        return (data.weights * data.is_exact)[None]

    def idle_level(self, level: float) -> float:
        """What may be taken off every predictor of this level, since only differences matter."""
        return 0.0 if self.has_intercept else float(level)

    def centre(self, data: Observations) -> Floats:
        """The row whose predictor stays as it is when a slope changes."""
        return data.relative_weights @ data.X

    def noise_rows(self, rows: float) -> float:
        """Of so many rows, those that estimate the noise's size: none, if that is known."""
        return rows if self.has_scale else 0.0

    def deviance_of(self, explained: Floats, freedom: float) -> Floats:
        """The fall in deviance that a score statistic stands for, once the noise is refitted."""
        return (
            -freedom * np.log1p(-np.minimum(explained / freedom, 0.99))
            if self.has_scale
            else explained
        )

    def least_squares_view(
        self, quadratic: Quadratic, slopes: Floats, data: Observations, freedom: float
    ) -> tuple[Floats, float]:
        """The Gram matrix on which sets of columns are compared, and the squares that are left."""
        if not self.has_scale or data.row_groups is not None:
            return quadratic.information(slopes), freedom
        if data.sigma is None and data.censored is None:
            # Huber's pseudo-observations: with wild rows' own weights, chance columns fit the rest.
            each = quadratic.information(slopes[:, :1])[0, 0] / data.count
            return weighted_gram(slopes, each * data.weights), max(
                float(quadratic.scores**2 @ (1 / data.weights)) / each, 1
            )
        # At the fitted scale: were that profiled out, chance columns could explain more than all.
        squares = float(quadratic.scores**2 @ (1 / quadratic.weights.clip(1e-300)))
        return weighted_gram(slopes, quadratic.weights), max(freedom, squares)

    @property
    def can_separate(self) -> bool:
        """Whether a predictor can run off to infinity, and fit ever better."""
        return not self.has_scale

    def telling_share(self, data: Observations) -> float:
        """Of the rows, as evidence for a formula that was searched for."""
        return 1.0

    def in_units_of_noise(self, weights: Floats, data: Observations) -> Floats:
        """Rows' weights as they are or, if the noise's size is fitted, with a mean of 1."""
        return weights * (data.count / weights.sum()) if self.has_scale else weights

    def independent_rows(self, eta: Floats, data: Observations) -> float:
        """How many observations test this predictor's shape."""
        return data.count

    def with_baseline(self, eta: Floats, directions: Floats, data: Observations) -> "Likelihood":
        """With its baseline, if it has one. `directions` is the slopes times a covariance root."""
        return self

    def settled(self, constant: float, data: Observations) -> float:
        """The best constant predictor, by scoring from one near it."""
        for _ in range(_SCORING_STEPS):
            eta = np.full(len(data.y), constant)
            quadratic = self.fitted_to(eta, data).expand(eta, data)
            step = float(quadratic.scores.sum() / quadratic.weights.sum())
            if not step * quadratic.scores.sum() > _SETTLED:
                break
            constant += step
        return constant

    def residuals(self, predictions: Floats, data: Observations) -> Floats:
        """By how much the formula misses each training row. Past a row's limit, it does not."""
        misses = data.y - predictions * (1.0 if data.exposure is None else data.exposure)
        return misses if data.censored is None else np.where(data.censored * misses < 0, 0, misses)

    def misses(self, predictions: Floats, y: Floats) -> Floats:
        """Of held-out rows: the error is made of their mean square."""
        return y - predictions

    def score(self, predictions: Floats, data: Observations) -> float:
        """Of new rows, where 1 is best: the share of the constant's squared error that is saved."""
        exposure = 1.0 if data.exposure is None else data.exposure
        level = (data.weights @ data.y) / np.sum(data.weights * exposure)
        own, null = (
            data.weights @ self.misses(data.y - self.residuals(each, data), data.y) ** 2
            for each in (predictions, np.full(len(data.y), level))
        )
        return float(1 - own / null) if null else float(own == 0)

    def error(self, root_mean_square_miss: float) -> float:
        return root_mean_square_miss

    def encode(self, values: NDArray[Any], weights: Floats) -> tuple[Floats, tuple[Any, ...]]:
        """The target as checked numbers, and the labels of its classes if it has any."""
        if values.dtype.kind in "OUS" and any(isinstance(value, str) for value in values):
            raise ValueError(f"The {self.name} family needs {self.describes}, but y is text.")
        y = values.astype(np.float64)
        for row in np.flatnonzero(~(np.isfinite(y) & self.admits(y)) & (weights > 0))[:1]:
            raise ValueError(
                f"The {self.name} family needs {self.describes}, but y is {y[row]} in row {row}."
            )
        return y, ()

    @property
    def class_count(self) -> int:
        return len(self.class_formulas(short=True))

    @property
    def follow_up(self) -> float:
        """For times to an event, the longest that a row was followed for. Otherwise 0."""
        return 0.0

    def cumulative_hazards(self) -> pd.DataFrame | None:
        """For times to an event: the baseline's steps, and last the end of the follow-up."""
        return None

    def survival_at(
        self,
        eta: Floats,
        directions: Floats,
        times: Floats,
        errors: float,
        strata: Sequence[str] | None,
    ) -> Floats:
        """`[row, time]`, with the log cumulative hazard raised by so many standard errors."""
        raise SettingError("{times} is for a model of {family} 'cox', not {!r}.", self.name)

    def meanings(
        self, eta: Floats, classes: tuple[Any, ...], horizon: float, is_rate: bool
    ) -> dict[str, Floats]:
        """What these predictors mean to a user, by name."""
        return {
            "probability" if self.is_binary else "rate" if is_rate else "expected count": self.mean(
                eta
            )
        }

    def baseline_table(self, times: Floats, classes: tuple[Any, ...]) -> dict[str, Any]:
        """What a predictor of zero means, if the formula gives only a ratio."""
        return {}

    def for_classes(self, count: int) -> Self:
        """For a target with so many."""
        return self

    def class_formulas(self, *, short: bool) -> list[str]:
        """Each class's probability as a formula in `eta`, if there are classes."""
        return []

    def class_trees(self, predictor: Tree, *, short: bool = False) -> list[Tree]:
        outers = (parse(text, ["eta"]).tree for text in self.class_formulas(short=short))
        return [_applied(outer, predictor) for outer in outers]

    def log_variances(self, eta: Floats, directions: Floats) -> Floats:
        """`[row, class]`: the variance of the logarithm of each class's probability."""
        return np.empty((len(eta), 0))

    def losses(self, eta: Floats, data: Observations) -> Floats:
        """Each observation's negative log-likelihood."""
        return self.deviances(eta, data) / 2 + self.least_losses(data)

    def loss(self, eta: Floats, data: Observations) -> float:
        """The negative log-likelihood: infinite where the predictor is undefined."""
        total = float(data.weights @ self.losses(eta, data))
        return total if np.isfinite(total) else np.inf

    def working(self, eta: Floats, data: Observations) -> Observations:
        """Measurements with error bars whose least squares agree with this likelihood at `eta`."""
        eta = eta if np.isfinite(eta).all() else np.full(len(eta), self.constant(data))
        quadratic = self.fitted_to(eta, data).expand(eta, data)
        precisions = quadratic.weights / data.weights
        precisions = np.maximum(precisions, _LEAST_WEIGHT * precisions.max())
        response = eta + quadratic.scores / data.weights / precisions
        return Observations(
            data.X, response, data.weights, precisions**-0.5, row_groups=data.row_groups
        )

    def breeding_rows(self, eta: Floats, data: Observations) -> Observations:
        """What the search fits by least squares: see `breeds_means`."""
        return self.working(eta, data)

    def shifted(self, rows: Observations, moves: Floats) -> Observations:
        """Breeding rows as they would be if their predictors had been so much higher."""
        if not self.breeds_means:
            return replace(rows, y=rows.y + moves)
        factors = np.exp(moves)
        return replace(rows, y=rows.y * factors, sigma=rows.precisions**-0.5 * factors)

    def mean(self, eta: Floats) -> Floats:
        outer = _parsed(self.inverse_link, "eta")
        return fold(
            outer,
            lambda node: leaf_values(outer, eta[:, None], node),
            lambda operator, arguments: operator.value(*arguments),
        )

    def mean_tree(self, predictor: Tree) -> Tree:
        return _applied(_parsed(self.inverse_link, "eta"), predictor)

    def predictor_tree(self, mean: Tree) -> Tree:
        """If the mean is written as the inverse link of something, that something."""
        outer = _parsed(self.inverse_link, "eta")
        return argument_of(outer, mean) or _applied(_parsed(self.link, "mean"), mean)

    def can_read(self, predictor: Tree) -> bool:
        """Whether a saved form has the parts that `predictors` takes it to have."""
        return True

    def predictors(self, predictor: Tree) -> list[Tree]:
        """Those of one row: several only for classes without an order."""
        return [predictor]


def class_numbers(values: NDArray[Any], weights: Floats) -> tuple[Floats, tuple[Any, ...]]:
    """Each row's class as a number from 0, and the labels in rising order."""
    labels = pd.unique(values[weights > 0])
    if len(labels) > MAX_CLASSES:
        raise ValueError(f"y has {len(labels):,} classes; the limit is {MAX_CLASSES}.")
    classes = np.sort(labels).tolist()
    if len(classes) == 1:
        raise ValueError(
            f"y has only one class ({classes[0]!r}), so there is nothing to tell apart."
        )
    return pd.Index(classes).get_indexer(pd.Index(values)).clip(0) * 1.0, tuple(classes)


@cache
def _parsed(formula: str, argument: str) -> Tree:
    return parse(formula, [argument]).tree


def argument_of(outer: Tree, whole: Tree) -> Tree | None:
    """What stands in `whole` where `outer` has its column, if it has that form."""
    if outer.size == 1 or whole.size < outer.size:
        return None
    start = int(np.argmax(outer.codes == VARIABLE))
    inside = slice(start, whole.size - (outer.size - start - 1))
    codes, values = (np.delete(each, inside) for each in whole)
    is_alike = np.array_equal(codes, np.delete(outer.codes, start)) and np.array_equal(
        values[codes == NUMBER], outer.values[outer.codes == NUMBER]
    )
    inner = Tree(whole.codes[inside], whole.values[inside])
    return inner if is_alike and inner.heights.min() == inner.heights[-1] == 1 else None


def _applied(outer: Tree, inner: Tree) -> Tree:
    return inner if outer.size == 1 else substituted(outer, [inner])


@dataclass(frozen=True)
class Proportional(Likelihood):
    """At each step of the baseline, a row's log hazard or log odds is `baseline + eta`.

    The baseline's doubt has a part of its own, and a part that follows the formula's constants.
    """

    link = "log(mean)"
    inverse_link = "exp(eta)"
    has_intercept = False
    couples_rows = True

    baseline: tuple[float, ...] = ()
    baseline_variances: tuple[float, ...] = ()
    baseline_slopes: tuple[float, ...] = ()  # [step, direction], flattened

    def __post_init__(self) -> None:
        steps = len(self.baseline)
        if len(self.baseline_variances) not in (0, steps) or len(self.baseline_slopes) % (
            steps or 1
        ):
            raise ValueError("The parts of the baseline differ in length.")

    @abstractmethod
    def with_baseline(self, eta: Floats, directions: Floats, data: Observations) -> Self: ...

    def suits(self, data: Observations) -> bool:
        return False

    def constant(self, data: Observations) -> float:
        return 0.0

    def centre(self, data: Observations) -> Floats:
        return data.median_row

    def calibrated(self, eta: Floats, data: Observations, freedom: float) -> Self:
        return self.with_baseline(eta, np.zeros((len(eta), 0)), data)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        """Of the ratio to the baseline."""
        half = ndtri((1 + level) / 2) * np.sqrt(variance)
        return np.exp(eta - half), np.exp(eta + half)

    def score(self, predictions: Floats, data: Observations) -> float:
        """The concordance. Higher odds mean a higher class, and a higher hazard a shorter time."""
        from fewterms._model.evaluation import concordance

        signed = predictions if self.is_ordered else -predictions
        strata = np.zeros(len(data.y), np.int64) if data.strata is None else data.strata
        found = concordance(data.y, signed, strata, data.censored)
        return np.nan if found is None else found.value

    def step_errors(self, directions: Floats, steps: list[int]) -> Floats:
        """`[row, step]`: the standard error of `baseline + eta`."""
        slopes = np.reshape(self.baseline_slopes, (len(self.baseline), -1))
        followed = np.column_stack([np.sum((directions + slopes[k]) ** 2, axis=1) for k in steps])
        return np.sqrt(followed + np.take(self.baseline_variances, steps))


def contrasts(slopes: Floats, weights: Floats) -> Floats:
    """Centred, and exactly zero for a parameter that moves every row alike."""
    varies = np.ptp(slopes, axis=0) > _FLAT * np.abs(slopes[0])
    return (slopes - weights @ slopes / max(weights.sum(), 1e-300)) * varies


@dataclass(frozen=True, eq=False)
class Wrapper(Likelihood):
    """A family with something added. It has the family's traits."""

    family: Likelihood

    def __post_init__(self) -> None:
        own = vars(type(self))
        traits = (name for name in Likelihood.__annotations__ if name not in own)
        vars(self).update({name: getattr(self.family, name) for name in traits})

    @property
    def within_groups(self) -> Likelihood:
        return self.family.within_groups

    @property
    def overdispersion(self) -> float:
        return self.family.overdispersion

    def constant(self, data: Observations) -> float:
        return self.family.constant(data)

    def contrasts(self, data: Observations) -> Floats:
        return self.family.contrasts(data)

    def least_losses(self, data: Observations) -> Floats | float:
        return self.family.least_losses(data)

    def telling_rows(self, data: Observations) -> Floats:
        return self.family.telling_rows(data)

    def interval(
        self, eta: Floats, variance: Floats, level: float, freedom: float, sigma: Floats | None
    ) -> tuple[Floats, Floats]:
        return self.family.interval(eta, variance, level, freedom, sigma)
