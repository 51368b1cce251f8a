"""Checking the settings of a search against a table: columns, shape constraints and units."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._common.settings import SettingError, check_choice, check_count, check_number, must_be
from fewterms._common.units import PLAIN, Unit, read_unit
from fewterms._estimators.checks.formulas import read_forms
from fewterms._estimators.checks.inputs import column_positions, is_list
from fewterms._estimators.fitted import guess_text
from fewterms._expression.own_formulas import read_definitions
from fewterms._expression.tree import check_operator_names
from fewterms._formula import Expression
from fewterms._model.constraints.shape import ShapeConstraints
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.units import Units
from fewterms._posterior.assessment import CRITERIA
from fewterms._posterior.problem import GUESS_ORIGIN, Proposal, SearchSettings
from fewterms._search.given import OwnForm

_LARGEST_SIZE = 500
# Squares of the target's spread, and of their reciprocals, have to fit in a float.
_LARGEST_TARGET = 1e140


def column_terms(groups: Any, names: Sequence[str]) -> Ints:
    """Number the columns from 0 so that those selected together share a number."""
    terms = np.arange(len(names))
    if groups is None:
        return terms
    if not is_list(groups):
        raise ValueError(f"groups must be a list or a dict, not {groups!r}.")
    entries = list(groups.values() if isinstance(groups, Mapping) else groups)
    if not all(map(is_list, entries)):
        if isinstance(groups, Mapping) or len(entries) != len(names) or any(map(is_list, entries)):
            raise ValueError(
                "groups must list groups of columns, such as [['a', 'b'], ['c', 'd']], or give "
                f"one label for each of the {len(names)} columns. For groups of rows, pass "
                "row_groups to fit."
            )
        labels = pd.factorize(np.array(entries, dtype=object))[0]
        return pd.factorize(np.where(labels < 0, len(names) + terms, labels))[0]
    for number, entry in enumerate(entries):
        positions = column_positions(entry, names, "groups")
        for taken in positions[terms[positions] >= len(names)]:
            raise ValueError(f"Column {names[taken]!r} is in more than one of the groups.")
        terms[positions] = len(names) + number
    return pd.factorize(terms)[0]


def search_settings(settings: Mapping[str, Any]) -> SearchSettings:
    check_choice("criterion", settings["criterion"], CRITERIA)
    check_count("max_size", settings["max_size"], most=_LARGEST_SIZE)
    check_count("n_restarts", settings["n_restarts"], most=100_000)
    check_count("population_size", settings["population_size"])
    check_count("generations", settings["generations"])
    check_time_limit(settings["max_time"])
    return SearchSettings(
        operators=check_operator_names(settings["operators"]),
        max_size=int(settings["max_size"]),
        children=int(settings["population_size"]) * int(settings["generations"]),
        restarts=int(settings["n_restarts"]),
        criterion=settings["criterion"],
        n_jobs=settings["n_jobs"],
        verbose=bool(settings["verbose"]),
    )


def check_time_limit(seconds: float | None) -> None:
    if seconds is not None:
        check_number("max_time", seconds, above=0)


def check_target_size(y: Floats) -> None:
    largest = np.abs(y).max()
    if largest and not 1 / _LARGEST_TARGET < largest < _LARGEST_TARGET:
        raise ValueError(f"y reaches {largest:.1g}, which cannot be squared. Change its units.")


def parse_guesses(
    guesses: object,
    encoding: Encoding,
    functions: object = None,
    bounds: object = None,
    template: OwnForm | None = None,
) -> list[Proposal]:
    """A template shares their bounds, and comes last."""
    listed = (
        [guesses] if isinstance(guesses, str | Expression) else () if guesses is None else guesses
    )
    if not isinstance(listed, Iterable):
        raise must_be("guesses", "a list of formulas", guesses)
    forms = read_forms(
        list(map(_checked_text, listed)), encoding, read_definitions(functions), bounds, template
    )
    for each in forms:
        if each.by:
            raise SettingError(
                "The guess {!r} has constants for each group. Fit it as a {formula} instead, with "
                "no search.",
                each.text,
            )
    return [Proposal(each.form, GUESS_ORIGIN, each.text) for each in forms]


def _checked_text(guess: object) -> str:
    if not isinstance(guess, str | Expression):
        raise ValueError(f"A guess must be a formula, such as 'a*x/(b + x)', not {guess!r}.")
    return guess_text(guess)


def read_shape_constraints(
    settings: Mapping[str, Any], encoding: Encoding, data: Observations, likelihood: Likelihood
) -> ShapeConstraints | None:
    directions = _directions(settings["monotonic_cst"], encoding)
    floor, ceiling = _ends(settings.get("target_range"))
    if is_limited := np.isfinite([floor, ceiling]).any():
        if likelihood.gives:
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
    return ShapeConstraints(directions, encoding.names, floor, ceiling)


def in_range(
    likelihoods: Sequence[Likelihood], shape: ShapeConstraints | None, data: Observations
) -> list[Likelihood]:
    """Those whose constant is in range, as the first one's is. A median may not be."""
    low, high = (shape.floor, shape.ceiling) if shape else (-np.inf, np.inf)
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


def read_units(
    settings: Mapping[str, Any], encoding: Encoding, likelihood: Likelihood
) -> Units | None:
    given, target = settings.get("units"), settings.get("target_units")
    if given is None and target is None:
        return None
    if given is None:
        raise SettingError("{target_units} needs {units} for the columns too.")
    if target is None and not likelihood.gives:
        raise SettingError("{units} needs {target_units} too. For a plain number it is '1'.")
    units = [PLAIN] * len(encoding.columns)
    for position, text in _by_position(given, encoding).items():
        column = encoding.columns[position]
        units[position] = _unit(text, "units", repr(column.name))
        if column.levels and units[position] != PLAIN:
            template = "{units} gives {!r} the unit {!r}, but it holds labels, which have none."
            raise SettingError(template, column.name, text)
    of_target = _unit(target, "target_units", "the target")
    of_formula = PLAIN if likelihood.gives else of_target  # A ratio has no unit.
    return Units(tuple(units[source] for source in encoding.sources), of_formula)


def _by_position(given: Any, encoding: Encoding) -> dict[int, object]:
    names = [column.name for column in encoding.columns]
    if isinstance(given, Mapping | pd.Series):
        texts = {int(column_positions([k], names, "units")[0]): v for k, v in given.items()}
        if len(texts) < len(given):
            raise SettingError("{units} names one column twice.")
        return texts
    if not isinstance(given, Collection) or isinstance(given, str):
        raise must_be("units", "a dict such as {'speed': 'm/s'}, or a list of units", given)
    if len(given) != len(names):
        template = "{units} has {:,} entries, but X has {:,} columns."
        raise SettingError(template, len(given), len(names))
    return dict(enumerate(given))


def _unit(text: object, setting: str, whose: str) -> Unit:
    if text is not None and not isinstance(text, str | int):
        raise must_be(setting, "written as text, such as 'm/s'", text)
    try:
        return read_unit("" if text is None else str(text))
    except ValueError as error:
        template = "{" + setting + "} gives {} the unit {!r}, which {}. For a plain number, give 1."
        raise SettingError(template, whose, text, error) from None


def check_pool(pool: object, has_groups: bool) -> bool | str:
    if not isinstance(pool, bool | np.bool_) and not (isinstance(pool, str) and pool == "auto"):
        raise must_be("pool", "'auto', True or False", pool)
    if pool != "auto" and not has_groups:
        raise SettingError(
            "{pool} is for constants that differ between groups, as k[g] or {by} make them."
        )
    return pool if isinstance(pool, str) else bool(pool)
