"""Checking SymbolicRegressor's parameters and arguments, and turning them into the search's."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._common.settings import SettingError, check_choice, check_count, check_number, must_be
from fewterms._estimators.checks.own_settings import OwnForm, guess_text, read_forms
from fewterms._expression.own_formulas import read_definitions
from fewterms._expression.tree import check_operator_names
from fewterms._formula import Expression
from fewterms._model.likelihoods import LIKELIHOODS
from fewterms._search.front.judging.criteria import CRITERIA
from fewterms._search.front.proposal import GUESS_ORIGIN, Proposal
from fewterms._search.front.settings import SearchSettings

_LARGEST_SIZE = 500
# Squares of the target's spread, and of their reciprocals, have to fit in a float.
_LARGEST_TARGET = 1e140


def search_settings(settings: Mapping[str, Any]) -> SearchSettings:
    check_choice("criterion", settings["criterion"], CRITERIA)
    check_count("max_size", settings["max_size"], most=_LARGEST_SIZE)
    check_count("n_restarts", settings["n_restarts"], most=100_000)
    check_count("population_size", settings["population_size"])
    check_count("generations", settings["generations"])
    if settings["max_time"] is not None:
        check_number("max_time", settings["max_time"], above=0)
    return SearchSettings(
        operators=check_operator_names(settings["operators"]),
        max_size=int(settings["max_size"]),
        children=int(settings["population_size"]) * int(settings["generations"]),
        restarts=int(settings["n_restarts"]),
        criterion=settings["criterion"],
        n_jobs=settings["n_jobs"],
        verbose=bool(settings["verbose"]),
    )


def check_target_size(y: Floats) -> None:
    largest = np.abs(y).max()
    if largest and not 1 / _LARGEST_TARGET < largest < _LARGEST_TARGET:
        raise ValueError(f"y reaches {largest:.1g}, which cannot be squared. Change its units.")


def check_regression_family(family: object) -> None:
    numeric = [name for name, kind in LIKELIHOODS.items() if not kind.has_classes]
    check_choice("family", family, ("auto", *numeric))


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
