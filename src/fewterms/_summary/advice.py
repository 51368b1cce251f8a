"""What to do with a formula: where its optimum lies, and what to measure next."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fewterms._columns.encoding import NEW_GROUP, Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._estimators.candidates import CandidateEstimator
from fewterms._model.answers import Extreme, inner_extremes, most_telling
from fewterms._summary.content import Section, figures, resolving

_DRAWN_POINTS, _TRAINING_POINTS = 512, 256
_MOST_RIVALS = 6
_BAND = 0.9
_WORTH_MEASURING = 0.2  # of a band's half width: a smaller gap would take a hundred replicates


class Advice(NamedTuple):
    section: Section
    record: Any


def optimum(model: CandidateEstimator, X: pd.DataFrame, level: float) -> Advice:
    """Labels are at their reference, and groups at their mean."""
    fitted, encoding = model._chosen.model, model.encoding_
    used, box = fitted.tree.used_columns, np.array([model.data_min_, model.data_max_])
    is_numeric = _is_numeric(encoding)
    columns = used[is_numeric[used] & (box[0, used] < box[1, used])]
    points = _points(model, X) * is_numeric
    if not len(columns) or not np.isfinite(fitted.predict(points)).any():
        return Advice(Section("Optimum"), [])
    extremes = inner_extremes(fitted, points, columns, box, level)
    records = [_extreme_record(each, encoding, used) for each in extremes]
    return Advice(
        Section("Optimum", [_on_extreme(each, model, level) for each in records]), records
    )


def next_measurement(model: CandidateEstimator, X: pd.DataFrame) -> Advice:
    tied = [each.model for each in model._candidates if each.tied and not each.objection]
    tied, encoding = tied[:_MOST_RIVALS], model.encoding_
    if len(tied) < 2 or not tied[0].likelihood.predicts_target:
        return Advice(Section("Next measurement"), None)
    point, predictions, scatter = most_telling(tied, _points(model, X), _BAND)
    gap = float(np.ptp(predictions))
    if not gap > _WORTH_MEASURING * scatter:
        sentence = "The tied formulas agree all over the data's range, so measure beyond it."
        return Advice(Section("Next measurement", [sentence]), None)
    place = _named(point, encoding, np.concatenate([each.tree.used_columns for each in tied]))
    low, high = (resolving(end, gap) for end in np.sort(predictions)[[0, -1]])
    where = ", ".join(f"{name} = {_figures(value, model, name)}" for name, value in place.items())
    sentence = (
        f"To tell the tied formulas apart, measure at {where}. They predict from {low} to {high} "
        f"there, and nine in ten measurements fall within +/- {figures(scatter, 2)}"
        + (", so take replicates." if gap < 2 * scatter else ".")
    )
    record = {"at": place, "predictions": predictions, "scatter": scatter}
    return Advice(Section("Next measurement", [sentence]), record)


def _points(model: CandidateEstimator, X: pd.DataFrame) -> Floats:
    """Training rows, and points anywhere in the ranges. Labels and 0/1 columns keep theirs."""
    rng, encoding = np.random.default_rng(0), model.encoding_
    rows = encoding.encode(X.iloc[:: -(-len(X) // _TRAINING_POINTS)])
    picks = rng.integers(len(rows), size=(_DRAWN_POINTS, len(encoding.columns)))
    mixed = np.take_along_axis(rows, picks[:, encoding.sources], axis=0)
    low, high = model.data_min_, model.data_max_
    is_free = _is_numeric(encoding) & ~np.isin(rows, (0, 1)).all(axis=0)
    is_drawn = is_free & (rng.random(mixed.shape) < 0.5)
    return np.vstack([rows, np.where(is_drawn, rng.uniform(low, high, mixed.shape), mixed)])


def _is_numeric(encoding: Encoding) -> np.ndarray:
    return np.array([not column.levels for column in encoding.columns])[encoding.sources]


def _named(point: Floats, encoding: Encoding, used: Ints) -> dict[str, float | str]:
    place: dict[str, float | str] = {}
    for position in np.unique(encoding.sources[used]).tolist():
        column, values = encoding.columns[position], point[encoding.sources == position]
        if not column.levels:
            place[column.name] = float(values[0])
        else:
            levels = column.indicated_levels
            place[column.name] = levels[values.argmax()] if values.any() else column.levels[0]
    return place


def _figures(value: float | str, model: CandidateEstimator, name: str) -> str:
    if isinstance(value, str):
        return value
    place = model.encoding_.names.index(name)
    width = model.data_max_[place] - model.data_min_[place]
    return resolving(value, width / 10, 3, zeros=False).text


def _on_extreme(extreme: dict[str, Any], model: CandidateEstimator, level: float) -> str:
    parts = []
    for name, value in extreme["at"].items():
        if name in extreme["intervals"]:
            lower, upper = extreme["intervals"][name]
            texts = (resolving(each, (upper - lower) / 2) for each in (value, lower, upper))
            parts.append(
                "{} = {} ({:g}% interval {} to {})".format(name, next(texts), 100 * level, *texts)
            )
        elif value == NEW_GROUP:
            parts.append(f"the mean {name}")
        else:
            parts.append(f"{name} = {_figures(value, model, name)}")
    kind = "highest" if extreme["kind"] == "maximum" else "lowest"
    value = figures(extreme["value"])
    return f"Within the data's range the formula is {kind}, {value}, at {', '.join(parts)}."


def _extreme_record(extreme: Extreme, encoding: Encoding, used: Ints) -> dict[str, Any]:
    turning = zip(extreme.inside, extreme.point[extreme.inside], extreme.reaches, strict=True)
    return {
        "kind": "maximum" if extreme.is_maximum else "minimum",
        "value": extreme.value,
        "at": _named(extreme.point, encoding, used),
        "intervals": {encoding.names[at]: (x - reach, x + reach) for at, x, reach in turning},
    }
