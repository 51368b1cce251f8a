"""Curves of one column that breeding finds slowly, as several constants must be right at once."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.parsing import parse
from fewterms._expression.tree import Tree
from fewterms._model.observations import Observations
from fewterms._search.front.breeding.seeds import skeleton_of

_MOST_COLUMNS = 3
_BINS = 5
_REMEMBERED_SHAPES = 128  # The main search asks for most of the pilot's again.


def shape_skeletons(rows: Observations) -> list[Tree]:
    """Peaks, steps, saturations and decays, on the columns that explain most by themselves."""
    return [
        _skeleton(shape + offset).with_columns(np.array([column]))
        for column in strongest_columns(rows)[:_MOST_COLUMNS]
        for shape in _shapes(rows.X[:, column], rows.y)
        for offset in ("", " + 1")
    ]


def strongest_columns(rows: Observations) -> list[int]:
    """Those with enough values to show a shape, by how much each explains alone."""
    strengths = np.round([_binned_strength(column, rows.y) for column in rows.X.T], 9)
    order = np.argsort(-strengths, kind="stable").tolist()
    return [column for column in order if len(np.unique(rows.X[:, column])) > _BINS]


@lru_cache(_REMEMBERED_SHAPES)
def _skeleton(shape: str) -> Tree:
    return skeleton_of(parse(shape, ["x"])[0])


def _binned_strength(x: Floats, y: Floats) -> float:
    bins = np.array_split((y - y.mean())[np.argsort(x, kind="stable")], _BINS)
    return sum(each.sum() ** 2 / len(each) for each in bins if len(each))


def _shapes(x: Floats, y: Floats) -> Iterator[str]:
    width, middle = np.ptp(x), np.median(x)
    extreme = x[np.abs(y - np.median(y)).argmax()]
    halfway = x[np.abs(y - (y.min() + y.max()) / 2).argmin()]
    for spread in (width / 10, width / 4):
        yield f"exp(-((x - {extreme})/{spread})**2)"
    yield f"1/(1 + ((x - {extreme})/{width / 10})**2)"
    for slope in (8 / width, -8 / width):
        yield f"1/(1 + exp({slope}*x - {slope * halfway}))"
    yield f"exp({-3 / width}*x)"
    if x.min() > 0:
        yield f"exp({-3 * middle**2 / width}/x)"
        yield f"x/(x + {middle})"
