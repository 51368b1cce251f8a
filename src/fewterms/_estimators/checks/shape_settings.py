"""Checking `monotonic_cst` and `target_range` against a table."""

from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fewterms._columns.encoding import Encoding
from fewterms._common.settings import SettingError, must_be
from fewterms._estimators.checks.column_groups import column_positions
from fewterms._model.constraints.demands import Demands
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations


def read_demands(
    settings: Mapping[str, Any], encoding: Encoding, data: Observations, likelihood: Likelihood
) -> Demands | None:
    directions = _directions(settings["monotonic_cst"], encoding)
    floor, ceiling = _ends(settings.get("target_range"))
    if is_limited := np.isfinite([floor, ceiling]).any():
        if not likelihood.has_intercept:
            template = "{target_range} does not apply to {family} {!r}, whose formula is a ratio."
            raise SettingError(template, likelihood.name)
        if not floor <= (mean := _constant(likelihood, data)) <= ceiling:
            raise SettingError(
                "{target_range} is {:g} to {:g}, but the target's mean is {:.4g}: the rows "
                "contradict it. Check the range and its units.",
                *(floor, ceiling, mean),
            )
    if not is_limited and not any(directions):
        return None
    return Demands(directions, encoding.names, floor, ceiling)


def in_range(
    likelihoods: Sequence[Likelihood], demands: Demands | None, data: Observations
) -> list[Likelihood]:
    """Those whose constant is in range, as the first one's is. A median may not be."""
    low, high = (demands.floor, demands.ceiling) if demands else (-np.inf, np.inf)
    return [likelihoods[0], *(e for e in likelihoods[1:] if low <= _constant(e, data) <= high)]


def _constant(likelihood: Likelihood, data: Observations) -> float:
    return float(likelihood.mean(np.array([likelihood.constant(data)]))[0])


def _directions(given: Any, encoding: Encoding) -> tuple[int, ...]:
    names = [column.name for column in encoding.columns]
    signs = np.zeros(len(names), dtype=np.int64)
    if isinstance(given, Mapping | pd.Series):
        pairs = [(column_positions([k], names, "monotonic_cst")[0], v) for k, v in given.items()]
    elif isinstance(given, Collection) and not isinstance(given, str):
        if len(given) != len(names):
            template = "{monotonic_cst} has {:,} entries, but X has {:,} columns."
            raise SettingError(template, len(given), len(names))
        pairs = list(enumerate(given))
    elif given is None:
        pairs = []
    else:
        raise must_be("monotonic_cst", "a dict such as {'dose': 1}, or a list of -1, 0, 1", given)
    for position, sign in pairs:
        column = encoding.columns[position]
        if not isinstance(sign, Real) or sign not in (-1, 0, 1):
            template = "{monotonic_cst} gives {!r} {!r}. Give 1 to rise, -1 to fall, or 0."
            raise SettingError(template, column.name, sign)
        if sign * signs[position] < 0:
            raise SettingError("{monotonic_cst} has {!r} both rise and fall.", column.name)
        if sign and len(column.levels) > 2:
            template = "{monotonic_cst} names {!r}, whose labels have no order. Make them numbers."
            raise SettingError(template, column.name)
        signs[position] = np.sign(float(sign))
    return tuple(signs[encoding.sources].tolist())


def _ends(given: Any) -> tuple[float, float]:
    pair = [None, None] if given is None else list(given) if isinstance(given, Collection) else []
    if len(pair) != 2 or not all(e is None or (isinstance(e, Real) and e == e) for e in pair):
        raise must_be("target_range", "two numbers such as (0, 100), or None for no limit", given)
    floor = -np.inf if pair[0] is None else float(pair[0])
    ceiling = np.inf if pair[1] is None else float(pair[1])
    if not floor < ceiling:
        template = "{target_range} leaves no room: its low end, {:g}, is not below {:g}."
        raise SettingError(template, floor, ceiling)
    return floor, ceiling
