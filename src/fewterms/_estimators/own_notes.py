"""What a user must know about a fit of their own formula."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Bools
from fewterms._common.wording import first_few
from fewterms._expression.evaluation import enclose
from fewterms._kernels.trees.operators import NUMBER, VARIABLE
from fewterms._model.candidate import Candidate
from fewterms._model.constraints.bounds import slices
from fewterms._model.fitted import FittedModel
from fewterms._model.observations import Observations
from fewterms._model.profiles import LEVELS

NO_BETTER_THAN_A_CONSTANT = (
    "Nothing reliable found: this formula explains the target no better than a constant."
)
POOR_START = "Without your starting values, this formula finds constants that fit clearly better."

_TRADED_OFF = 0.99  # the correlation of two estimates
_MOST_BOXES = 500
_NEAR_ZERO = 1e-6  # of the lowest dose


def on_inseparable(model: FittedModel) -> list[str]:
    names, takes_part = np.array(model.form.parameter_names), model.flat_directions != 0
    notes = [_inseparable(names[each].tolist()) for each in _linked(takes_part @ takes_part.T)]
    is_open = _open_ends(model)
    if is_open.any():
        directions = model.covariance_root / model.standard_errors.clip(1e-300)[:, None]
        are_traded = np.abs(directions @ directions.T) > _TRADED_OFF
        for each in _linked(are_traded & is_open.any(axis=0)):
            if len(each) > 1:
                notes.append(
                    f"The data can hardly separate {_listed(names[each].tolist())}: a change in "
                    "one is made up by the rest. Measure over a wider range, or fix one of them."
                )
    return notes


def on_limits(model: FittedModel) -> list[str]:
    """Constants that the data do not bound, and those that the user's bounds hold."""
    names, values, notes = np.array(model.form.parameter_names), model.form.parameters, []
    for side, lacks in zip(("lower", "upper"), _open_ends(model), strict=True):
        if lacks.any():
            notes.append(f"The data set no {side} limit on {_listed(names[lacks].tolist())}.")
    for side, limits in zip(("lower", "upper"), model.form.limits, strict=True):
        if held := names[values == limits].tolist():
            notes.append(
                f"The {side} bound holds {_listed(held)}: the data alone would go past it, and "
                "the standard errors ignore it."
            )
    return notes


def on_rivals(chosen: Candidate, candidates: Sequence[Candidate]) -> list[str]:
    if len(candidates) == 1:
        return []
    best, tied = candidates[0], [each.guess for each in candidates[1:] if each.tied]
    if chosen is not best:
        how = (
            "as far as the data can tell it is as good as" if chosen.tied else "it does worse than"
        )
        return [f"You chose {chosen.guess}; {how} {best.guess}."]
    rest = f", but the data cannot tell it from {first_few(tied)}" if tied else ""
    return [f"Of your {len(candidates)} formulas, {best.guess} is the best{rest}."]


def on_other_solutions(model: FittedModel, runners_up: Iterable[FittedModel]) -> list[str]:
    """An interval covers only the valley of the best fit, and another may be nearly as deep."""
    lower, upper = model.parameter_intervals(LEVELS[-1])
    for other in runners_up:
        values, is_better_determined = other.form.parameters, other.freedom < model.freedom
        if is_better_determined or np.any((values < lower) | (values > upper)):
            pairs = zip(other.form.parameter_names, values, strict=True)
            listed = first_few([f"{name} = {value:.6g}" for name, value in pairs], 10)
            return [
                f"Quite different constants fit about as well: {listed}. Bounds or starting "
                "values pick one solution."
            ]
    return []


def on_poles(model: FittedModel, data: Observations, encoding: Encoding) -> list[str]:
    """The formula is the user's, so it is not refused. Each set of labels has a box of its own."""
    tree, rows = model.tree, np.arange(len(data.y))
    used = tree.used_columns
    labelled = [at for at in used if encoding.columns[encoding.sources[at]].levels]
    numeric = tree._replace(
        codes=np.where(np.isin(tree.codes - VARIABLE, labelled), NUMBER, tree.codes)
    )
    kinds = np.unique(data.X[:, labelled], axis=0, return_inverse=True)[1] if labelled else 0 * rows
    for kind in range(min(kinds.max() + 1, _MOST_BOXES)):
        X = data.X[kinds == kind]
        box = np.array([X.min(axis=0), X.max(axis=0)])
        # At a zero dose, 1/(1 + ec50/x) passes through infinity to its limit, as that row showed.
        doses = np.where(X > 0, X, box[1]).min(axis=0)
        box[0] = np.where((box[0] == 0) & (doses < box[1]), _NEAR_ZERO * doses, box[0])
        lows, highs = slices(box, numeric)
        if not np.isfinite(enclose(tree, lows, highs)).all():
            return [
                "With these constants the formula may be undefined or blow up between the rows."
            ]
    return []


def _open_ends(model: FittedModel) -> Bools:
    """`[lower or upper, parameter]`, but not of those that are wholly arbitrary."""
    return np.isinf(model.parameter_intervals(LEVELS[0])) & ~model.flat_directions.any(axis=1)


def _inseparable(names: list[str]) -> str:
    if len(names) == 1:
        return f"The data say nothing about {names[0]}: any value near this one fits as well."
    return (
        f"The data cannot separate {_listed(names)}: only a combination of them is determined, so "
        "their values are arbitrary. Fix one of them, or simplify the formula."
    )


def _linked(links: Bools) -> list[list[int]]:
    labels = connected_components(links, directed=False)[1]
    involved = dict.fromkeys(labels[links.any(axis=0)].tolist())
    return [np.flatnonzero(labels == label).tolist() for label in involved]


def _listed(names: list[str]) -> str:
    if not 1 < len(names) <= 8:
        return first_few(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"
