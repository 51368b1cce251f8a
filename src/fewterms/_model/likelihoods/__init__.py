"""How a target scatters around its formula. A new likelihood is a class here and a line below."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
from numpy.typing import NDArray

from fewterms._common.arrays import Floats
from fewterms._model.likelihoods.classes import Binomial, Multinomial
from fewterms._model.likelihoods.counts import NegativeBinomial, Poisson
from fewterms._model.likelihoods.cox import Cox
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.likelihoods.measurements import Combined, Gaussian, Lognormal, Student
from fewterms._model.likelihoods.ordinal import Ordinal
from fewterms._model.observations import Observations

LIKELIHOODS: dict[str, type[Likelihood]] = {
    each.name: each
    for each in (
        Gaussian,
        Lognormal,
        Combined,
        Student,
        Binomial,
        Poisson,
        NegativeBinomial,
        Cox,
        Ordinal,
        Multinomial,
    )
}

# Those whose target is a number, and those that one formula can give.
OF_NUMBERS = [name for name, kind in LIKELIHOODS.items() if not kind.has_classes]
OF_ONE_FORMULA = [name for name, kind in LIKELIHOODS.items() if kind.has_one_predictor]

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
    return Target(y, likelihood.for_classes(len(classes)), classes)


def usual_family(extras: Mapping[str, object]) -> str:
    """Of numbers: with an exposure they are counts, with trials successes, with strata times."""
    implied = {"trials": Binomial.name, "exposure": Poisson.name, "strata": Cox.name}
    return next(
        (name for key, name in implied.items() if extras.get(key) is not None), Gaussian.name
    )


def rivals_of(likelihood: Likelihood, data: Observations) -> list[Likelihood]:
    """It, and the other families of measurements that `family="auto"` tries beside it."""
    others = (kind() for kind in LIKELIHOODS.values() if kind.has_scale and likelihood.has_scale)
    return [likelihood, *(e for e in others if e.name != likelihood.name and e.suits(data))]


def selection_family(y: NDArray[Any], extras: Mapping[str, object]) -> str:
    """Two values are a yes or no, and more labels classes without an order, unless `extras` hold
    what only numbers have.
    """
    if any(
        extras.get(name) is not None
        for name in ("sigma", "exposure", "censored", "trials", "strata")
    ):
        return usual_family(extras)
    likelihood = usual_likelihood(y)
    return (Multinomial if likelihood.is_binary and len(pd.unique(y)) > 2 else likelihood).name
