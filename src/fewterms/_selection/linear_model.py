"""A linear model as a user gets it: a table of coefficients, and formulas."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Floats
from fewterms._expression.tree import Node, Tree
from fewterms._formula import Expression
from fewterms._kernels.trees.operators import CODES, NUMBER
from fewterms._model.likelihoods import Binomial, Likelihood
from fewterms._model.likelihoods.cox import Cox
from fewterms._model.likelihoods.likelihood import Proportional
from fewterms._selection.terms import StandardModel
from fewterms._terms.shapes import Terms

INTERCEPT = "(intercept)"


@dataclass(frozen=True, eq=False)
class RefittedModel:
    """A regression on the selected columns.

    `coefficients` has a row for each term, with 95% intervals. Show `notes` with the table.
    `expression` gives the mean, or a ratio for the cox and ordinal families. For classes without an
    order it gives the probability of the last, and `expressions` has one for each class.
    """

    family: str
    classes: tuple[Any, ...]
    coefficients: pd.DataFrame
    expression: Expression
    separated: tuple[str, ...]
    notes: tuple[str, ...]
    expressions: tuple[Expression, ...] = ()
    # For the cox family: at each `time`, the `cumulative_hazard` where the relative hazard is 1.
    baseline: pd.DataFrame | None = None

    @property
    def _outputs(self) -> dict[Any, Expression]:
        by_class = dict(zip(self.classes, self.expressions, strict=False))
        return by_class if len(by_class) > 2 else {None: self.expression}

    def predict(self, X: ArrayLike) -> Floats:
        """The value of `expression` for each row of a table with the training table's columns."""
        return self.expression.evaluate(X)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """For each row, the probability of each of the `classes`."""
        if not self.classes:
            raise ValueError(f"The {self.family} family has no classes. Use predict.")
        if not self.expressions:
            second = self.predict(X)
            return np.c_[1 - second, second]
        return np.column_stack([each.evaluate(X) for each in self.expressions])

    def predict_survival(self, X: ArrayLike, times: ArrayLike) -> Floats:
        """For each row, the probability of no event up to each time. NaN past the follow-up."""
        if self.baseline is None:
            raise ValueError(f"Survival needs the cox family, not {self.family}.")
        times, steps = np.atleast_1d(np.asarray(times, np.float64)), self.baseline["time"]
        hazards = np.r_[0, self.baseline["cumulative_hazard"]][steps.searchsorted(times, "right")]
        hazards[~(times <= steps.iloc[-1])] = np.nan
        return np.exp(-np.outer(self.predict(X), hazards))


class Estimates(NamedTuple):
    """In the user's units: by term, and then by class."""

    values: Floats
    errors: Floats
    lower: Floats
    upper: Floats


def present(
    model: StandardModel,
    estimates: Estimates,
    likelihood: Likelihood,
    classes: tuple[Any, ...],
    encoding: Encoding,
    notes: tuple[str, ...],
    separated: tuple[str, ...] = (),
) -> RefittedModel:
    """If the likelihood has a baseline, it must be the one for these coefficients."""
    by_class = estimates.values.reshape(1 + model.terms.size, -1).T
    has_several = len(likelihood.contrasts(model.data)) > 1
    chances = _class_trees(model.terms, by_class, likelihood, has_several)
    tree = (
        chances[-1] if has_several else likelihood.mean_tree(model.terms.weighted_sum(by_class[0]))
    )
    table = _table(model, estimates, likelihood, encoding, classes[1:] if has_several else ())
    return RefittedModel(
        family=likelihood.name,
        classes=classes,
        coefficients=table if likelihood.has_intercept else table.iloc[1:],
        expression=Expression._from_tree(tree, encoding),
        separated=separated,
        notes=notes,
        expressions=tuple(Expression._from_tree(each, encoding) for each in chances),
        baseline=_baseline(likelihood) if isinstance(likelihood, Cox) else None,
    )


def term_names(terms: Terms, encoding: Encoding) -> list[str]:
    shaped = (str(Expression._from_tree(shape.tree, encoding)) for shape in terms.shapes)
    return [*(encoding.names[column] for column in terms.inputs), *shaped]


def _table(
    model: StandardModel,
    estimates: Estimates,
    likelihood: Likelihood,
    encoding: Encoding,
    classes: tuple[Any, ...],
) -> pd.DataFrame:
    sources = [encoding.columns[at] for at in encoding.sources[model.terms.first_inputs]]
    references = [source.levels[0] if source.levels else "" for source in sources]
    each = len(classes) or 1
    table: dict[str, Any] = {
        "column": np.repeat(["", *(source.name for source in sources)], each).tolist(),
        "reference": np.repeat(["", *references], each).tolist(),
        "coefficient": estimates.values,
        "standard_error": estimates.errors,
        "lower": estimates.lower,
        "upper": estimates.upper,
    }
    if likelihood.ratio:
        with np.errstate(over="ignore"):
            for suffix, name in (("", "coefficient"), ("_lower", "lower"), ("_upper", "upper")):
                table[likelihood.ratio + suffix] = np.exp(table[name])
    table["span"] = np.r_[0, model.spans].repeat(each)
    names = [INTERCEPT, *term_names(model.terms, encoding)]
    if classes:
        names = [f"{name}[{label}]" for name in names for label in classes]
    return pd.DataFrame(table, index=pd.Index(names, name="term"))


def _class_trees(
    terms: Terms, by_class: Floats, likelihood: Likelihood, has_several: bool
) -> list[Tree]:
    """The probability of each class, unless one formula says it all."""
    if has_several:
        logs = np.vstack([np.zeros(by_class.shape[1]), by_class])
        return [_share(terms, np.delete(logs - own, at, axis=0)) for at, own in enumerate(logs)]
    if not (likelihood.is_ordered and isinstance(likelihood, Proportional)):
        return []
    cuts = [np.r_[by_class[0, 0] + cut, by_class[0, 1:]] for cut in likelihood.baseline]
    above = [_nodes(Binomial().mean_tree(terms.weighted_sum(each))) for each in cuts]
    pairs = zip([[(NUMBER, 1.0)], *above], above, strict=False)
    return [Tree.of(each) for each in (*(a + b + [(CODES["sub"], 0)] for a, b in pairs), above[-1])]


def _share(terms: Terms, rivals: Floats) -> Tree:
    """1 / (1 + the odds of each rival), which no overflow can spoil."""
    nodes: list[Node] = [(NUMBER, 1.0), (NUMBER, 1.0)]
    for coefficients in rivals:
        nodes += [*_nodes(terms.weighted_sum(coefficients)), (CODES["exp"], 0), (CODES["add"], 0)]
    return Tree.of([*nodes, (CODES["div"], 0)])


def _nodes(tree: Tree) -> list[Node]:
    return list(zip(*tree, strict=True))


def _baseline(likelihood: Cox) -> pd.DataFrame:
    """The last row marks the end of the follow-up."""
    hazards = np.exp([*likelihood.baseline, likelihood.baseline[-1]])
    times = [*likelihood.times, likelihood.longest_time]
    return pd.DataFrame({"time": times, "cumulative_hazard": hazards})
