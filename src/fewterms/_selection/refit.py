"""The model refitted on the selected columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from fewterms._arrays import Floats, Ints
from fewterms._encoding import Encoding
from fewterms._expression.tree import Node, Tree
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CODES, CONSTANT, VARIABLE
from fewterms._model.curvature import standard_errors, weighted_gram
from fewterms._model.fitting import fit_linear
from fewterms._model.likelihoods import Likelihood
from fewterms._model.observations import Observations
from fewterms._model.priors import JeffreysPrior
from fewterms._model.targets import Target
from fewterms._selection.design import Standardisation, orthonormalise, standardise, with_intercept
from fewterms._selection.separation import separating_columns

_MAX_TERMS = 2000
_UPPER_TAIL = 0.975
_OVERDISPERSED = 1.5


@dataclass(frozen=True, eq=False)
class RefittedModel:
    """An ordinary regression on the selected columns.

    `coefficients` has a row for each term, with 95% intervals. `expression` gives the mean, which
    for the binomial family is the probability of `classes[1]`. Show `notes` with the table.
    """

    family: str
    classes: tuple[Any, ...]
    coefficients: pd.DataFrame
    expression: Expression
    separated: tuple[str, ...]
    notes: tuple[str, ...]

    def predict(self, X: ArrayLike) -> Floats:
        """The mean for each row of a table with the training table's columns."""
        return self.expression.evaluate(X)


def refit(
    X: Floats, target: Target, weights: Floats, encoding: Encoding, chosen: Ints
) -> tuple[RefittedModel, Floats]:
    """The model on these encoded columns, and its residuals on the rows of positive weight.

    Of columns that repeat one another, the first in `chosen` stays.
    """
    likelihood, y = target.likelihood, target.y[weights > 0]
    terms = np.sort(_independent(X, chosen[: min(_MAX_TERMS, len(y) - 1)], weights))
    columns, scaling = with_intercept(X, terms, weights)
    weights, y_scaling = weights[weights > 0], Standardisation(np.zeros(1), np.ones(1))
    if likelihood.is_least_squares(Observations(columns.T, y, weights)):
        y_scaling = standardise(y[None, :], weights)
    data = Observations(columns.T, y, weights)

    fit = fit_linear(data.X, data, likelihood)
    sources = separating_columns(fit, data, encoding.sources[terms])
    if len(sources):
        fit = fit_linear(data.X, data, likelihood, JeffreysPrior())
    freedom = data.count - len(columns) if data.count > len(columns) else np.nan
    fit = fit._replace(likelihood=fit.likelihood.calibrated(fit.eta, data, np.fmax(freedom, 1e-9)))
    values, errors = _in_users_units(fit.parameters, fit.covariance_root(data), scaling, y_scaling)
    reach, dispersion = ndtri(_UPPER_TAIL), 1.0
    if likelihood.has_scale:
        reach, errors = stdtrit(freedom, _UPPER_TAIL), errors if freedom > 0 else errors * np.nan
    elif not likelihood.has_classes:
        quadratic = fit.likelihood.expand(fit.eta, data)
        dispersion = np.sum(quadratic.scores**2 / np.maximum(quadratic.weights, 1e-300)) / freedom

    separated = tuple(encoding.columns[source].name for source in sources)
    omitted = [encoding.names[column] for column in np.setdiff1d(chosen, terms)[:10]]
    model = RefittedModel(
        family=likelihood.name,
        classes=target.classes,
        coefficients=_table(values, errors, reach, likelihood, encoding, terms),
        expression=Expression._from_tree(likelihood.mean_tree(_sum(values, terms)), encoding),
        separated=separated,
        notes=_notes(separated, omitted, dispersion),
    )
    return model, y - likelihood.mean(fit.eta)


def _independent(X: Floats, chosen: Ints, weights: Floats) -> Ints:
    if not len(chosen):
        return chosen
    columns, _ = with_intercept(X, chosen, weights)
    sizes, axes = np.linalg.eigh(weighted_gram(columns[1:].T, weights[weights > 0] / weights.sum()))
    # These short vectors have the same correlations as the long columns.
    root = axes * np.sqrt(sizes.clip(min=0) * len(sizes))
    return chosen[orthonormalise(root, np.ones(len(sizes)))]


def _in_users_units(
    parameters: Floats, root: Floats, scaling: Standardisation, y_scaling: Standardisation
) -> tuple[Floats, Floats]:
    """The coefficients, intercept first, and their standard errors."""
    at_zero = np.r_[1, -scaling.centre / scaling.spread]
    scales = y_scaling.spread / np.r_[1, scaling.spread]
    values = np.r_[at_zero @ parameters, parameters[1:]] * scales
    values[0] += y_scaling.centre[0]
    return values, standard_errors(np.vstack([at_zero @ root, root[1:]])) * scales


def _table(
    values: Floats,
    errors: Floats,
    reach: float,
    likelihood: Likelihood,
    encoding: Encoding,
    terms: Ints,
) -> pd.DataFrame:
    names = encoding.names
    sources = [encoding.columns[source] for source in encoding.sources[terms]]
    lower, upper = values - reach * errors, values + reach * errors
    table = {
        "column": ["", *(source.name for source in sources)],
        "reference": ["", *(source.levels[0] if source.levels else "" for source in sources)],
        "coefficient": values,
        "standard_error": errors,
        "lower": lower,
        "upper": upper,
    }
    if likelihood.ratio:
        with np.errstate(over="ignore"):
            for suffix, logs in (("", values), ("_lower", lower), ("_upper", upper)):
                table[likelihood.ratio + suffix] = np.exp(logs)
    index = pd.Index(["(intercept)", *(names[term] for term in terms)], name="term")
    return pd.DataFrame(table, index=index)


def _sum(values: Floats, terms: Ints) -> Tree:
    linear: list[Node] = [(CONSTANT, values[0])]
    for value, term in zip(values[1:], terms, strict=True):
        linear += [(CONSTANT, value), (VARIABLE + term, 0), (CODES["mul"], 0), (CODES["add"], 0)]
    return Tree.of(linear)


def _notes(separated: tuple[str, ...], omitted: list[str], dispersion: float) -> tuple[str, ...]:
    notes = [
        "The 95% intervals ignore that the columns were selected on the same rows, so they are "
        "too narrow, and the effects may be overstated."
    ]
    if separated:
        notes.append(
            f"Separation by {', '.join(map(repr, separated))}: some outcomes are predicted "
            "perfectly, so the estimates are Firth's, which stay finite."
        )
    if omitted:
        notes.append(
            "Some selected columns have no term, because the rows cannot tell them from the "
            f"other terms: {', '.join(map(repr, omitted))}."
        )
    if dispersion > _OVERDISPERSED:
        notes.append(
            f"The target varies {dispersion:.1f} times as much as the family allows, so too many "
            "columns may be selected. Try the Gaussian family on log(1 + y)."
        )
    return tuple(notes)
