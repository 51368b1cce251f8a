"""Ordered classes, such as grades: proportional odds."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from fewterms._common.arrays import Floats, Ints
from fewterms._model.curvature import Quadratic, weighted_gram
from fewterms._model.likelihoods.likelihood import Proportional, class_numbers, contrasts
from fewterms._model.observations import Observations

_NEWTON_STEPS, _CONVERGED = 50, 1e-6
_LARGEST_STEP = 2.0  # in log odds
# A class that a subsample lacks counts as this many rows, so that it keeps a place in the order.
_ABSENT = 1e-6
_RIDGE = 1e-12
_SHORT_DIGITS = 4
_LOGISTIC_VARIANCE = np.pi**2 / 3


class _Cuts(NamedTuple):
    """For each row, the chances of a lower class than its own, and of a higher."""

    classes: Ints
    weights: Floats
    lower: Floats
    higher: Floats
    widths: Floats  # of the inner classes, in log odds

    @classmethod
    def of(cls, baseline: Floats, eta: Floats, data: Observations) -> Self:
        classes = np.minimum(data.y.astype(np.int64), len(baseline))
        ends = np.concatenate(([np.inf], baseline, [-np.inf]))
        lower, higher = expit(-eta - ends[classes]), expit(eta + ends[1:][classes])
        return cls(classes, data.weights, lower, higher, baseline[:-1] - baseline[1:])

    def by_class(self, values: Floats | float) -> Floats:
        totals = np.bincount(self.classes, self.weights * values, len(self.widths) + 2)
        return np.asarray(totals, np.float64)

    def newton(self) -> tuple[Floats, Floats]:
        """The log-likelihood's slope in the baseline, and the information about it."""
        odds = 1 / np.expm1(self.widths.clip(max=700))
        pushes = np.maximum(self.by_class(1.0)[1:-1], _ABSENT) * odds
        slope = self.by_class(self.lower)[1:] - self.by_class(self.higher)[:-1]
        slope[:-1] += pushes
        slope[1:] -= pushes
        differences = np.diff(np.eye(len(slope)), axis=0)
        information = (differences.T * (pushes * (1 + odds))) @ differences
        return slope, information + np.diag(self.crossed(1.0) + _RIDGE)

    def crossed(self, values: Floats | float) -> Floats:
        """The information that the baseline shares with a move of the predictors by `values`."""
        below, above = (self.by_class(values * p * (1 - p)) for p in (self.lower, self.higher))
        return below[1:] + above[:-1]

    def shared(self, columns: Floats) -> Floats:
        """`crossed`, as `[step, column]`."""
        crossed = [self.crossed(each) for each in columns.T]
        return np.reshape(crossed, (-1, len(self.widths) + 1)).T


@dataclass(frozen=True, eq=False)
class _Profiled(Quadratic):
    cuts: _Cuts

    def information(self, slopes: Floats) -> Floats:
        slopes = contrasts(slopes, self.weights)
        shared = self.cuts.shared(slopes)
        lost = shared.T @ np.linalg.solve(self.cuts.newton()[1], shared)
        return weighted_gram(slopes, self.weights) - lost

    def row_scores(self, slopes: Floats) -> Floats:
        """Less what the baseline takes up."""
        slopes, cuts = contrasts(slopes, self.weights), self.cuts
        moves = np.linalg.solve(cuts.newton()[1], cuts.shared(slopes))
        moves, odds = np.pad(moves, [(1, 1), (0, 0)]), np.pad(1 / np.expm1(cuts.widths), 1)
        below, above = (
            (cuts.weights * (chances + odds[cuts.classes]))[:, None]
            for chances in (cuts.lower, cuts.higher)
        )
        taken = below * moves[cuts.classes] - above * moves[cuts.classes + 1]
        return self.scores[:, None] * slopes - taken

    def whitened(self, slopes: Floats) -> Floats:
        return super().whitened(contrasts(slopes, self.weights))


@dataclass(frozen=True)
class Ordinal(Proportional):
    """The log odds of a class above number k are `baseline[k] + eta`."""

    name = "ordinal"
    describes = "ordered classes"
    gives = "relative odds of a higher class"
    ratio = "odds_ratio"
    error_name = "log-loss"
    has_classes = is_ordered = True

    neighbour_covariances: tuple[float, ...] = ()  # of each step of the baseline and the next

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.neighbour_covariances) != len(self.baseline_variances[1:]):
            raise ValueError("The parts of the baseline differ in length.")

    def encode(self, values: NDArray[Any], weights: Floats) -> tuple[Floats, tuple[Any, ...]]:
        if any(isinstance(value, str) for value in values[:1]):
            raise ValueError(
                "The classes are text, so their order is unknown. Give them as numbers, or as an "
                "ordered pandas Categorical."
            )
        return class_numbers(values, weights)

    def fitted_to(self, eta: Floats, data: Observations) -> Self:
        counts = np.bincount(data.y.astype(np.int64), data.weights, max(len(self.baseline) + 1, 2))
        shares = np.maximum(counts, _ABSENT).cumsum()
        baseline = -logit(shares[:-1] / shares[-1])
        centre = data.relative_weights @ eta
        spread = np.sqrt(1 + data.relative_weights @ (eta - centre) ** 2 / _LOGISTIC_VARIANCE)
        if not np.isfinite(spread):
            return type(self)(tuple(baseline.tolist()))
        baseline, reach = spread * baseline - centre, _LARGEST_STEP * spread
        for _ in range(_NEWTON_STEPS):
            cuts = _Cuts.of(baseline, eta, data)
            slope, information = cuts.newton()
            step = np.linalg.lstsq(information, slope)[0] if np.isfinite(slope).all() else 0 * slope
            # No class loses more than half its width in one step.
            closing = 2 * (np.diff(step) / cuts.widths).max(initial=0.0)
            if (excess := max(closing, np.abs(step).max() / reach)) > 1:
                step, reach = step / excess, 0.8 * reach
            baseline = baseline + step
            if not step @ slope > _CONVERGED:
                break
        return type(self)(tuple(baseline.tolist()))

    def deviances(self, eta: Floats, data: Observations) -> Floats:
        ends = np.concatenate(([np.inf], self._baseline(eta, data), [-np.inf]))
        classes = np.minimum(data.y.astype(np.int64), len(ends) - 2)
        sides = np.logaddexp(0.0, -eta - ends[classes]) + np.logaddexp(0.0, eta + ends[1:][classes])
        return 2 * (sides - np.log(-np.expm1(np.diff(ends)))[classes])

    def expand(self, eta: Floats, data: Observations) -> Quadratic:
        cuts = _Cuts.of(self._baseline(eta, data), eta, data)
        weights = cuts.lower * (1 - cuts.lower) + cuts.higher * (1 - cuts.higher)
        return _Profiled(data.weights * (cuts.lower - cuts.higher), data.weights * weights, cuts)

    def residuals(self, predictions: Floats, data: Observations) -> Floats:
        """In classes, from the expected one."""
        eta = np.log(predictions)
        return data.y - expit(eta[:, None] + self._baseline(eta, data)).sum(axis=1)

    def with_baseline(self, eta: Floats, directions: Floats, data: Observations) -> Self:
        baseline = self.fitted_to(eta, data).baseline
        cuts = _Cuts.of(np.array(baseline), eta, data)
        covariance = np.linalg.inv(cuts.newton()[1])
        slopes = -covariance @ cuts.shared(directions)
        return type(self)(
            baseline,
            baseline_variances=tuple(covariance.diagonal().tolist()),
            baseline_slopes=tuple(slopes.ravel().tolist()),
            neighbour_covariances=tuple(covariance.diagonal(1).tolist()),
        )

    def telling_rows(self, data: Observations) -> Floats:
        return data.weights * np.array([data.y > 0, data.y < data.y.max()])

    def meanings(
        self, eta: Floats, classes: tuple[Any, ...], horizon: float, is_rate: bool
    ) -> dict[str, Floats]:
        return {
            f"P({label})": each
            for label, each in zip(classes, self.probabilities(eta).T, strict=True)
        }

    def baseline_table(self, times: Floats, classes: tuple[Any, ...]) -> dict[str, Any]:
        logs = np.array(self.baseline)
        return {"a class above": classes[:-1], "odds": np.exp(logs), "probability": expit(logs)}

    def probabilities(self, eta: Floats) -> Floats:
        """`[row, class]`."""
        higher = expit(eta[:, None] + self.baseline)
        return -np.diff(higher, axis=1, prepend=1.0, append=0.0)

    def class_formulas(self, *, short: bool) -> list[str]:
        """A difference of two logistic curves, as a product that loses no digits."""
        style = f".{_SHORT_DIGITS}g" if short else ""
        shifted = [f"eta {'-' if b < 0 else '+'} {abs(b):{style}}" for b in self.baseline]
        above, below = ([f"(1 + exp({sign}({each})))" for each in shifted] for sign in ("-", ""))
        shares = (-np.expm1(np.diff(self.baseline))).tolist()
        inner = [
            f"{s:{style}}/({a}*{b})" for s, a, b in zip(shares, above, below[1:], strict=False)
        ]
        return [f"1/{below[0]}", *inner, f"1/{above[-1]}"] if shifted else []

    def log_variances(self, eta: Floats, directions: Floats) -> Floats:
        ends = np.r_[np.inf, self.baseline, -np.inf]
        odds = 1 / np.expm1(-np.diff(ends))
        # The slopes in the step below each class, and in the step above it.
        below = expit(-eta[:, None] - ends[:-1]) + odds
        above = -expit(eta[:, None] + ends[1:]) - odds
        own = np.pad(self.baseline_variances, 1)
        variances = below**2 * own[:-1] + above**2 * own[1:]
        variances += 2 * below * above * np.pad(self.neighbour_covariances, 1)
        slopes = np.reshape(self.baseline_slopes, (len(self.baseline), -1))
        for row_moves, steps in zip(directions.T, slopes.T, strict=False):
            moves = row_moves[:, None] + np.pad(steps, 1)
            variances += (below * moves[:, :-1] + above * moves[:, 1:]) ** 2
        return variances

    def _baseline(self, eta: Floats, data: Observations) -> Floats:
        return np.array(self.baseline or self.fitted_to(eta, data).baseline)
