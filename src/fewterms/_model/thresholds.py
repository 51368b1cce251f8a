"""The places of steps, as c is in `a + b*(x > c)`.

The likelihood has no slope by such a constant, and changes only where it passes a row. So it is
scanned, and its interval holds the places that Hansen's (2000) likelihood-ratio test accepts.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewterms._common.arrays import Floats
from fewterms._expression.building import subtrees
from fewterms._expression.tree import Tree
from fewterms._expression.values import numpy_values
from fewterms._kernels.trees.operators import COMPARISONS, CONSTANT, OPERATORS
from fewterms._model.fitted import FittedModel
from fewterms._model.fitting import ROUGH, polish
from fewterms._model.form import Form
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS, Profile

_MOST_PLACES = 64  # that one scan tries; the next one looks closer
_MOST_SWEEPS = 5


class Scan(NamedTuple):
    lows: Floats  # of the gaps between rows that were tried
    highs: Floats
    losses: Floats
    forms: list[Form]


def thresholds(form: Form) -> dict[int, Tree]:
    """For each parameter that stands only alone in a comparison, the other side of that."""
    codes, found = form.tree.codes.tolist(), {}
    comparisons = [
        at
        for at, code in enumerate(codes)
        if code < CONSTANT and OPERATORS[code].name in COMPARISONS
    ]
    parts = subtrees(form.tree) if comparisons else []
    owners = dict(zip(form.tree.constant_nodes.tolist(), form.owners.tolist(), strict=True))
    for node in comparisons:
        sides = node - 1, node - 1 - parts[node - 1].size
        for own, other in (sides, sides[::-1]):
            if own in owners and not len(parts[other].constant_nodes):
                found[own] = parts[other]
    is_smooth = {number for node, number in owners.items() if node not in found}
    return {owners[node]: side for node, side in found.items() if owners[node] not in is_smooth}


@np.errstate(all="ignore")
def placed(form: Form, data: Observations, likelihood: Likelihood) -> Form:
    """With each threshold in the middle of its best gap between the rows."""
    for _ in range(_MOST_SWEEPS if (sides := thresholds(form)) else 0):
        before = form.parameters[list(sides)]
        for number, side in sides.items():
            scan = _scan(form, number, side, data, likelihood)
            form = scan.forms[scan.losses.argmin()] if len(scan.losses) else form
        if np.array_equal(before, form.parameters[list(sides)]):
            break
    return _in_order(form, sides, data, likelihood)


def _in_order(
    form: Form, sides: dict[int, Tree], data: Observations, likelihood: Likelihood
) -> Form:
    """With rising thresholds, if that fits as well, as it does for like steps."""
    parameters = form.parameters
    parameters[list(sides)] = np.sort(parameters[list(sides)])
    if np.array_equal(parameters, form.parameters):
        return form
    (_, loss), (ordered, own) = (
        polish(each, data, likelihood) for each in (form, form.with_parameters(parameters))
    )
    return ordered if own < loss + 1e-6 else form


@np.errstate(all="ignore")
def with_thresholds(model: FittedModel, data: Observations) -> FittedModel:
    """With their intervals. The test against the constant allows for every place that was tried."""
    if not (sides := thresholds(model.form)) or model.profile is None:
        return model
    reaches, flat = (each.copy() for each in model.profile)
    root = np.c_[model.covariance_root, np.zeros((model.form.count, len(sides)))]
    p_value, inflation = model.p_value, data.count / max(model.freedom - len(sides), 1)
    critical = -2 * np.log(1 - np.sqrt(LEVELS))
    for column, (number, side) in enumerate(sides.items(), start=model.covariance_root.shape[1]):
        lows, highs, losses, _ = _scan(model.form, number, side, data, model.likelihood)
        if not len(losses):
            continue
        is_held = 2 * (losses - losses.min()) / inflation <= critical[:, None]
        value = model.form.parameters[number]
        reaches[number] = [
            [value - lows[each].min() for each in is_held],
            [highs[each].max() - value for each in is_held],
        ]
        root[number, column] = reaches[number, :, 0].mean() / model.quantile(LEVELS[0])
        flat[number] = 0.0
        p_value = min(p_value * len(losses), 1.0)
    return replace(
        model,
        covariance_root=root,
        freedom=max(model.freedom - len(sides), 1.0),
        profile=Profile(reaches.clip(0), flat[:, flat.any(axis=0)]),
        p_value=p_value,
    )


def _scan(form: Form, number: int, side: Tree, data: Observations, likelihood: Likelihood) -> Scan:
    values, (lower, upper) = np.unique(numpy_values(side, data.X)), form.limits[:, number]
    values = np.unique(values[np.isfinite(values)].clip(lower, upper))
    tried = dict(_closing_in(form, number, (values[1:] + values[:-1]) / 2, data, likelihood))
    gaps = np.array(sorted(tried), np.int64)
    return Scan(
        values[gaps],
        values[gaps + 1],
        np.array([tried[at][1] for at in gaps]),
        [tried[at][0] for at in gaps],
    )


def _closing_in(
    form: Form, number: int, places: Floats, data: Observations, likelihood: Likelihood
) -> Iterator[tuple[int, tuple[Form, float]]]:
    """Fits at these places, by their numbers: at some all over, and at ever more near the best."""
    first, last = 0, len(places)
    while step := -(-(last - first) // _MOST_PLACES):
        fits = {}
        for at in range(first, last, step):
            moved = np.where(np.arange(form.count) == number, places[at], form.parameters)
            fits[at] = polish(form.with_parameters(moved), data, likelihood, ROUGH)
        yield from fits.items()
        if step == 1:
            return
        best = min(fits, key=lambda at: fits[at][1])
        first, last = max(best - 4 * step, 0), min(best + 4 * step, len(places))
