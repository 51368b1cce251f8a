"""How a target scatters around its formula. A new likelihood is a class here and a line below."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import NDArray

from fewterms._common.arrays import Floats
from fewterms._model.likelihoods.classes import Binomial, Multinomial
from fewterms._model.likelihoods.counts import NegativeBinomial, Poisson
from fewterms._model.likelihoods.cox import Cox
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.likelihoods.measurements import Gaussian, Lognormal, Student
from fewterms._model.likelihoods.ordinal import Ordinal

LIKELIHOODS: dict[str, type[Likelihood]] = {
    each.name: each
    for each in (
        Gaussian,
        Lognormal,
        Student,
        Binomial,
        Poisson,
        NegativeBinomial,
        Cox,
        Ordinal,
        Multinomial,
    )
}

_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean"}


class Target(NamedTuple):
    y: Floats
    likelihood: Likelihood
    classes: tuple[Any, ...]  # the labels of 0, 1 and so on, if the likelihood has classes


def usual_likelihood(values: NDArray[Any]) -> Likelihood:
    """Labels, or two values, are classes. Any other numbers are measurements."""
    is_text = pd.api.types.infer_dtype(values) == "string"
    return Binomial() if is_text or len(pd.unique(values)) == 2 else Gaussian()


def read_target(
    values: NDArray[Any], weights: Floats, family: str, order: Sequence[Any] = ()
) -> Target:
    """`order` lists ordered classes from the lowest, if their labels do not sort that way."""
    kind = pd.api.types.infer_dtype(values)
    if kind not in _NUMBERS and kind != "string":
        raise ValueError(f"y holds {kind} values. It must be all numbers or all text.")
    is_named = family in LIKELIHOODS
    likelihood = LIKELIHOODS[family]() if is_named else usual_likelihood(values[weights > 0])
    if likelihood.is_ordered and len(order):
        places = pd.Index(order).get_indexer(pd.Index(values))
        for label in values[places < 0][:1].tolist():
            raise ValueError(f"y holds {label!r}, which the order of the classes leaves out.")
        y, present = likelihood.encode(places, weights)
        return Target(y, likelihood, tuple(order[place] for place in present))
    y, classes = likelihood.encode(values, weights)
    return Target(y, likelihood, classes)
