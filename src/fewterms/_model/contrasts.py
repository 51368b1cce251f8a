"""What a readable change of one column does to a model, with the others at their medians."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from fewterms._columns.encoding import Column, Encoding
from fewterms._common.arrays import Bools, Floats
from fewterms._model.cohort import Cohort
from fewterms._model.fitted import FittedModel

_LEVEL = 0.95
_ROUNDING = 1e-8  # as a share of the predictor's range
_CANCELLED = 1e-4  # as a share of a sum's parts
# One unit is a natural step for a column whose values span this much.
_NATURAL_SPANS = (1, 30)


class Contrast(NamedTuple):
    column: str
    change: str
    value: float  # a difference or, if the family has one, a ratio
    lower: float
    upper: float
    p_value: float


def natural_step(span: float) -> float:
    """1, or a power of ten that fits the span a few times."""
    is_natural = _NATURAL_SPANS[0] <= span < _NATURAL_SPANS[1] or not 0 < span < np.inf
    return 1.0 if is_natural else float(10 ** np.floor(np.log10(span / 3)))


def column_contrasts(
    model: FittedModel, encoding: Encoding, cohort: Cohort, classes: tuple[object, ...] = ()
) -> Iterator[Contrast]:
    """For classes without an order, each is compared with the first."""
    landmarks = np.zeros((len(cohort.landmarks), len(encoding.names)))
    landmarks[:, cohort.columns] = cohort.landmarks
    for position in np.unique(encoding.sources[model.tree.used_columns]).tolist():
        column, is_own = encoding.columns[position], encoding.sources == position

        def rows(values: Floats, is_own: Bools = is_own) -> Floats:
            table = np.tile(landmarks[2], (len(values), 1))
            table[:, is_own] = values
            return table

        if not (changes := _changes(model, column, landmarks[:, is_own][:, 0], rows)):
            continue
        together = model.form.linearised(rows(np.vstack([*changes.values()])), model.likelihood)
        etas, jacobians = (
            each.reshape(
                len(each) // (2 * len(changes)), len(changes), 2, *each.shape[1:]
            ).swapaxes(0, 1)
            for each in together
        )
        for change, eta, slopes in zip(changes, etas, jacobians, strict=True):
            if len(eta) > 1:
                eta, slopes = eta[1:] - eta[0], slopes[1:] - slopes[0]
            names = (
                [f"{change}, for {label}" for label in classes[1:]] if len(eta) > 1 else [change]
            )
            for name, ends, gradients in zip(names, eta, slopes, strict=True):
                if (figures := _figures(model, ends, gradients)) is not None:
                    yield Contrast(column.name, name, *figures)


@np.errstate(all="ignore")
def _figures(model: FittedModel, ends: Floats, gradients: Floats) -> list[float] | None:
    """None if the formula does not tell the two rows apart."""
    likelihood = model.likelihood
    if not likelihood.ratio and likelihood.has_relative_errors:
        ends = likelihood.mean(ends)
        gradients = gradients * ends[:, None]
    value, gradient = ends[1] - ends[0], gradients[1] - gradients[0]
    moved = np.flatnonzero(gradient)
    parts = gradient[moved, None] * model.flat_directions[moved]
    error = float(np.hypot.reduce(gradient[moved] @ model.covariance_root[moved], initial=0.0))
    if np.isnan(0 * value + error):  # As when a probability is exactly 0 or 1.
        return [np.nan] * 4
    if (np.abs(parts.sum(axis=0)) > _CANCELLED * np.abs(parts).sum(axis=0)).any():
        error = np.inf
    if not (value or error):
        return None
    limits = value + np.array([-1, 1]) * model.quantile(_LEVEL, gradient) * error
    if len(moved) == 1 and np.isclose(gradient[moved[0]] * model.form.parameters[moved[0]], value):
        limits = np.sort(gradient[moved] * model.parameter_intervals(_LEVEL)[:, moved[0]])
    figures = np.r_[value, limits]
    p_value = 2 * stdtr(model.freedom_of(gradient), -abs(value) / np.float64(error))
    return [*(np.exp(figures) if likelihood.ratio else figures).tolist(), float(p_value)]


@np.errstate(all="ignore")
def _changes(
    model: FittedModel, column: Column, landmarks: Floats, rows: Callable[[Floats], Floats]
) -> dict[str, Floats]:
    """Each in words, with the encoded values before and after it."""
    if column.levels:
        levels, (first, *others) = np.eye(len(column.levels))[:, 1:], column.levels
        return {f"{name} against {first}": levels[[0, k]] for k, name in enumerate(others, 1)}
    low, tenth, middle, ninth, high = landmarks.tolist()
    if np.isin(landmarks, (low, high)).all() and high - low == 1:
        return {f"{high:.10g} against {low:.10g}": np.c_[[low, high]]}
    eta = model.linear(rows(np.linspace(low, high, 50)[:, None]))[0].reshape(-1, 50)
    if model.likelihood.has_relative_errors:
        eta = model.likelihood.mean(eta[0])
    if np.abs(np.diff(eta, 2)).max() <= _ROUNDING * np.ptp(eta):
        step = natural_step(high - low)
        return {f"{step:g} more": np.c_[[low, low + step]]}
    ends = (low if tenth == middle else tenth, high if ninth == middle else ninth)
    return {
        f"{end:.10g} against {middle:.10g}": np.c_[[middle, end]] for end in ends if end != middle
    }
