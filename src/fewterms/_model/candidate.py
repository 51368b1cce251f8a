"""What a fit keeps of its training rows: a candidate's figures, and a summary of the columns."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from fewterms._common.arrays import Floats, Ints
from fewterms._model.fitted import FittedModel
from fewterms._model.form import rounded
from fewterms._model.mixed import with_groups
from fewterms._model.observations import Observations

_SHORT_FORM_SHARE_OF_NOISE = 0.05
_SHORT_FORM_LEAST_DIGITS = 3
_TYPICAL_POINTS = 256
_SHORT_LAW = 1e-10  # without noise, the short form keeps ten digits of each value

LANDMARKS = (0.0, 0.1, 0.5, 0.9, 1.0)  # quantiles
_DRAWS = 32
_MOST_COLUMNS = 100  # of which it keeps the correlations


class Weight(IntEnum):
    """How much a note matters. The weightiest are shown first."""

    REMARK = 1
    WARNING = 2  # the result may be wrong
    ANSWER = 3  # it is a part of the result


class Note(NamedTuple):
    kind: str
    weight: Weight
    text: str


@dataclass(frozen=True, eq=False)
class Candidate:
    model: FittedModel
    error: float
    noise: float
    reduced_chi_square: float | None
    short_parameters: Floats
    importances: Floats  # one for each column that the formula uses
    origin: str
    is_found: bool  # whether it reliably explains more than a constant
    guess: str = ""  # the user's own text, if it is theirs
    objection: str = ""  # why it cannot win, to follow the word "it"
    h: float = np.nan  # its VC dimension, if that was measured
    bound: float = np.nan
    score: float = 0.0
    tied: bool = True
    notes: tuple[Note, ...] = ()
    weight: float = 0.0  # in the average
    is_shrunken: bool = False
    outliers: tuple[int, ...] = ()  # the rows that the likelihood discounts as wild
    estimates: FittedModel | None = None  # of a shrunken formula's effects, without the shrinkage
    statistics: dict[str, float] = field(default_factory=dict)
    p_value: float = np.nan  # against the best simpler rival that is nested in it
    has_pole: bool = False  # it breaks the box rule; not saved, as its notes tell of it

    @classmethod
    def of(
        cls,
        model: FittedModel,
        data: Observations,
        points: Floats | None,
        sources: Ints | None = None,
        **standing: Any,
    ) -> Self:
        """`points`, for importances, are spread like the data but with independent columns.

        Columns with one number in `sources` are the indicators of one column of labels.
        """
        likelihood = model.likelihood
        eta, slopes = model.form.linearised(data.X, likelihood)
        misses, bars = likelihood.residuals(model.predict(data.X), data), data.sigma
        within = eta + model.offsets(eta, data)
        weights = likelihood.expand(within, data).weights
        is_outlier = likelihood.outliers(within, data)
        is_outlier = is_outlier[: len(data.y)]
        tame = data.weights * ~is_outlier
        freedom = max(model.freedom - float(data.weights @ is_outlier), 1.0)
        noises = np.maximum(np.sqrt(np.resize(data.weights, len(eta)) / weights), data.resolution)
        tolerances = np.maximum(_SHORT_FORM_SHARE_OF_NOISE * noises, _SHORT_LAW * np.abs(eta))
        for digits in range(_SHORT_FORM_LEAST_DIGITS, 18):  # Slopes miss a bend beside a row.
            short = rounded(model.form, slopes, tolerances, digits)
            if not (np.abs(short.values(data.X, likelihood) - eta) > 2 * tolerances).any():
                break
        return cls(
            model=model,
            error=float(np.sqrt(data.weights @ misses**2 / data.count)),
            noise=float(np.sqrt(tame @ misses**2 / freedom)),
            reduced_chi_square=None
            if bars is None or data.has_relative_sigma
            else float(tame @ (misses / bars) ** 2 / freedom),
            short_parameters=short.parameters,
            importances=np.zeros(len(model.form.tree.used_columns))
            if points is None
            else _importances(model, points, sources),
            outliers=tuple(np.flatnonzero(is_outlier).tolist()),
            statistics=_statistics(model, eta, misses, data),
            **standing,
        )

    def bounded_by(self, factor: float) -> Self:
        return replace(self, bound=float(self.error * factor))

    def noted(self, *notes: Note) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def with_columns(self, columns: Ints) -> Self:
        estimates = self.estimates and self.estimates.with_columns(columns)
        return replace(self, model=self.model.with_columns(columns), estimates=estimates)

    def with_model(self, model: FittedModel, data: Observations, **changes: Any) -> Self:
        """The same formula with other constants, and all that follows from them."""
        new = self.of(model, data, None, origin=self.origin, is_found=self.is_found)
        names = (
            "model",
            "error",
            "noise",
            "reduced_chi_square",
            "short_parameters",
            "outliers",
            "statistics",
        )
        return replace(self, **{name: vars(new)[name] for name in names}, **changes)


def typical_points(data: Observations, sources: Ints, seed: int) -> Floats:
    """Each of the table's columns is taken from rows of its own."""
    rng, size = np.random.default_rng(seed), (_TYPICAL_POINTS, sources.max() + 1)
    rows = rng.choice(len(data.y), size, p=data.weights / data.count)
    return np.take_along_axis(data.X, rows[:, sources], axis=0)


def _statistics(
    model: FittedModel, eta: Floats, misses: Floats, data: Observations
) -> dict[str, float]:
    """For least squares, AICc is n*log(SS/n) and its penalty, with the noise as a parameter."""
    likelihood, rows = with_groups(model.likelihood, data), data.count
    is_pooled = any(each.is_pooled for each in model.spreads)
    freedom = (
        model.freedom if is_pooled else rows - model.covariance_root.shape[1] + len(model.spreads)
    )
    count = rows - freedom + likelihood.has_scale + (likelihood is not model.likelihood)
    deviance = 2 * likelihood.fitted_to(eta, data).loss(eta, data)
    found = {"degrees_of_freedom": float(freedom)}
    if likelihood.has_scale:
        weights = data.weights / (1.0 if data.sigma is None else data.sigma**2)
        squares = weights @ misses**2
        total = weights @ (data.y - data.relative_weights @ data.y) ** 2
        found |= {"r_squared": float(1 - squares / total), "sum_of_squares": float(squares)}
        deviance = (
            float(rows * np.log(squares / rows)) if likelihood.is_least_squares(data) else deviance
        )
    spare = rows - count - 1
    return found | {"aicc": float(deviance + 2 * count * rows / spare) if spare > 0 else np.nan}


def _importances(model: FittedModel, points: Floats, sources: Ints | None) -> Floats:
    """Total-effect indices as shares: how far the value moves when one column alone changes."""
    sources = np.arange(points.shape[1]) if sources is None else sources
    used, places, counts = np.unique(
        sources[model.form.tree.used_columns], return_inverse=True, return_counts=True
    )
    values, moves = model.predict(points), []
    for source in used:
        changed = np.where(sources == source, np.roll(points, 1, axis=0), points)
        moves.append(np.nan_to_num(model.predict(changed) - values))
    squares = np.array([np.mean((each / np.abs(moves).max()) ** 2) for each in moves])
    return np.nan_to_num(squares / squares.sum() / counts)[places]


OK, FLAT, INCOMPLETE, POOR_FIT = "ok", "flat", "incomplete", "poor fit"
TOO_FEW_ROWS, NO_FIT, NOT_FITTED = "too few rows", "no fit", "not fitted"
STATUSES = {
    OK: "Their constants can be used.",
    FLAT: "Among so many, chance could give as much of an effect, so their constants mean nothing.",
    INCOMPLETE: "The rows set no limit on some constants, as when a plateau is not reached.",
    POOR_FIT: "Their rows miss the formula together, by more than their scatter explains.",
    TOO_FEW_ROWS: "They need more rows than constants, and as many different settings.",
    NO_FIT: "The formula is undefined on some of their rows, whatever its constants.",
    NOT_FITTED: "The fit was stopped before their turn.",
}


class FittedCurve(NamedTuple):
    """One of many that were each fitted by themselves."""

    status: str
    rows: int
    ranges: Floats  # [end, column]
    candidate: Candidate | None = None

    @classmethod
    def unfitted(cls, status: str, data: Observations) -> "FittedCurve":
        X = data.X if len(data.y) else np.zeros((1, data.X.shape[1]))
        return cls(status, len(data.y), np.array([X.min(axis=0), X.max(axis=0)]))


class Cohort(NamedTuple):
    """Of the encoded columns that the model may read."""

    columns: Ints
    landmarks: Floats  # [landmark, column]: values that occur
    means: Floats
    deviations: Floats
    correlations: Floats  # empty if the columns are too many

    @classmethod
    def of(cls, data: Observations, columns: Ints) -> Self:
        X, shares = data.X[:, columns], data.weights / data.count
        landmarks = data.quantiles(X, LANDMARKS) if X.size else np.zeros((len(LANDMARKS), 0))
        sizes = np.abs(X).max(axis=0, initial=0.0)  # against overflow
        sizes[sizes == 0] = 1.0
        means = shares @ (X / sizes) * sizes
        deviations = np.sqrt(shares @ ((X - means) / sizes) ** 2).clip(1e-16) * sizes
        z = ((X - means) / deviations).T
        z = z if len(columns) <= _MOST_COLUMNS else z[:0]
        return cls(columns, landmarks, means, deviations, (z * shares) @ z.T)

    def completed(self, X: Floats, read: Ints) -> Iterator[Floats]:
        """Copies of the rows, with blanks drawn given the other columns that are `read`."""
        places = np.searchsorted(self.columns, read)
        z = (X[:, read] - self.means[places]) / self.deviations[places]
        links = (
            self.correlations[np.ix_(places, places)]
            if len(self.correlations)
            else np.eye(len(read))
        )
        rng, levels = np.random.default_rng(0), ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)
        noise = rng.permuted(np.tile(levels, (len(read), 1)), axis=1)
        patterns, kinds = np.unique(np.isnan(z), axis=0, return_inverse=True)
        moves = np.zeros((len(patterns), len(read), _DRAWS))
        for kind, blank in enumerate(patterns):
            slopes = links[blank][:, ~blank] @ np.linalg.pinv(
                links[~blank][:, ~blank], hermitian=True
            )
            z[np.ix_(kinds == kind, blank)] = z[kinds == kind][:, ~blank] @ slopes.T
            sizes, axes = np.linalg.eigh(links[blank][:, blank] - slopes @ links[~blank][:, blank])
            moves[kind, blank] = axes * np.sqrt(sizes.clip(0)) @ noise[blank]
        for draw in range(_DRAWS):
            rows = X.copy()
            drawn = self.means[places] + self.deviations[places] * (z + moves[kinds, :, draw])
            rows[:, read] = np.where(
                np.isnan(X[:, read]), drawn.clip(*self.landmarks[[0, -1]][:, places]), X[:, read]
            )
            yield rows
