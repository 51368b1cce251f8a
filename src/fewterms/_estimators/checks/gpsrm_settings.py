"""Checking GPSRMRegressor's parameters, and turning them into the search's."""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from fewterms._capacity.measurement import READINGS
from fewterms._common.settings import check_choice, check_count, check_number
from fewterms._expression.tree import check_operator_names
from fewterms._kernels.capacity.shapes import PARAMETERS
from fewterms._kernels.generational.variation import Breeding, Primitives
from fewterms._kernels.trees.operators import CODES, PROTECTED_FORMS
from fewterms._search.generational.fitness import FITNESS
from fewterms._search.generational.nursery import Nursery
from fewterms._search.generational.training_set import MOST_LEVELS

_CHOICES = {
    "fitness": FITNESS,
    "reading": READINGS,
    "parameters": PARAMETERS,
    "bound_on": ("rmse", "mse"),
}
_COUNTS = {
    "population_size": (2, 100_000),
    "generations": (1, 1_000_000),
    "tournament_size": (1, 1000),
    "max_depth": (2, MOST_LEVELS),
}
_RATES = ("crossover_rate", "mutation_rate", "elitism_rate")


def check_settings(settings: Mapping[str, Any]) -> None:
    for name, choices in _CHOICES.items():
        check_choice(name, settings[name], choices)
    for name, limits in _COUNTS.items():
        check_count(name, settings[name], *limits)
    for name in _RATES:
        _check_within(name, settings[name], 0, 1)
    _check_pair("init_depth", settings["init_depth"], check_count, 2, 10)
    _check_pair("constant_range", settings["constant_range"], _check_within, -1e300, 1e300)
    check_number("top_share", settings["top_share"], above=0, most=1)
    if settings["max_time"] is not None:
        check_number("max_time", settings["max_time"], above=0)
    if settings["crossover_rate"] + settings["mutation_rate"] > 1 + 1e-9:
        raise ValueError("crossover_rate and mutation_rate must add up to at most 1.")


def nursery_for(settings: Mapping[str, Any], columns: int, seed: int) -> Nursery:
    names = [
        PROTECTED_FORMS.get(name, name) for name in check_operator_names(settings["operators"])
    ]
    codes = np.array([CODES[name] for name in names], dtype=np.int32)
    breeding = Breeding(
        math.ceil(round(settings["elitism_rate"] * settings["population_size"], 6)),
        int(settings["tournament_size"]),
        float(settings["crossover_rate"]),
        float(settings["mutation_rate"]),
        int(settings["max_depth"]),
    )
    return Nursery(
        Primitives(codes, columns, *map(float, settings["constant_range"])), breeding, seed
    )


def _check_within(name: str, value: object, low: float, high: float) -> None:
    if not (isinstance(value, Real) and low <= float(value) <= high):
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def _check_pair(name: str, pair: Any, check: Callable[..., None], low: float, high: float) -> None:
    if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
        raise ValueError(f"{name} must be a pair (least, most), not {pair!r}.")
    check(f"{name}[0]", pair[0], low, high)
    check(f"{name}[1]", pair[1], pair[0], high)
