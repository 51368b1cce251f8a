"""A selector's fitted model as a user gets it: a table of coefficients, and formulas."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fewterms._columns.encoding import Encoding
from fewterms._common.arrays import Bools, Floats, Ints
from fewterms._diagnostics import diagnosed, sentences
from fewterms._diagnostics.rows import TrainingRows, separating_columns
from fewterms._estimators.answers import GivesAnswers, with_named_constants
from fewterms._estimators.fitted import FittedFormula, check_is_fitted
from fewterms._formula import Expression
from fewterms._model.candidate import Candidate
from fewterms._model.fitted import FittedModel
from fewterms._terms.shapes import Terms, term_names

INTERCEPT = "(intercept)"
_LEVEL = 0.95


@dataclass(frozen=True, eq=False)
class RefittedModel:
    """A regression on the selected columns.

    `coefficients` has a row for each term, with 95% intervals. Show `notes` with the table.
    `expression` gives the mean, or a ratio for the cox and ordinal families. For classes without an
    order it gives the probability of the last, and `expressions` has one for each class.
    """

    _candidate: Candidate
    _encoding: Encoding
    classes: tuple[Any, ...]
    coefficients: pd.DataFrame
    separated: tuple[str, ...]

    @classmethod
    def of(cls, candidate: Candidate, terms: Terms, rows: TrainingRows) -> Self:
        [candidate], encoding = diagnosed([candidate], rows), rows.encoding
        table = _table(candidate.model, terms, rows)
        separated = separating_columns(candidate.model, encoding)
        return cls(
            with_named_constants(candidate, encoding), encoding, rows.classes, table, separated
        )

    @property
    def family(self) -> str:
        return self._candidate.model.likelihood.name

    @property
    def notes(self) -> tuple[str, ...]:
        """Near-duplicates are the selector's to name, which has weighed them."""
        return tuple(sentences(self._candidate, without=["stand-in"]))

    @cached_property
    def expression(self) -> Expression:
        return Expression._from_tree(self._candidate.model.tree, self._encoding)

    @cached_property
    def expressions(self) -> tuple[Expression, ...]:
        trees = self._candidate.model.class_trees() if len(self.classes) > 2 else []
        return tuple(Expression._from_tree(tree, self._encoding) for tree in trees)

    @property
    def baseline(self) -> pd.DataFrame | None:
        """For survival: at each `time`, the `cumulative_hazard` where the relative hazard is 1."""
        return self._candidate.model.likelihood.cumulative_hazards()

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
        if "stratum" in self.baseline:
            raise ValueError("With strata, use the selector's own predict_survival.")
        times, steps = np.atleast_1d(np.asarray(times, np.float64)), self.baseline["time"]
        hazards = np.r_[0, self.baseline["cumulative_hazard"]][steps.searchsorted(times, "right")]
        hazards[~(times <= steps.iloc[-1])] = np.nan
        return np.exp(-np.outer(self.predict(X), hazards))


def _table(model: FittedModel, terms: Terms, rows: TrainingRows) -> pd.DataFrame:
    encoding, likelihood = rows.encoding, model.likelihood
    sources = [encoding.columns[at] for at in encoding.sources[terms.first_inputs]]
    references = [source.levels[0] if source.levels else "" for source in sources]
    each = model.form.count // (1 + terms.size)
    figures = [model.form.parameters, model.standard_errors, *model.parameter_intervals(_LEVEL)]
    # The form has them by class, and the table by term.
    by_term = np.reshape(figures, (4, each, -1)).swapaxes(1, 2).reshape(4, -1)
    table: dict[str, Any] = {
        "column": np.repeat(["", *(source.name for source in sources)], each).tolist(),
        "reference": np.repeat(["", *references], each).tolist(),
        **dict(zip(("coefficient", "standard_error", "lower", "upper"), by_term, strict=True)),
    }
    with np.errstate(over="ignore"):
        for suffix, name in (("", "coefficient"), ("_lower", "lower"), ("_upper", "upper")):
            table |= {likelihood.ratio + suffix: np.exp(table[name])} if likelihood.ratio else {}
        table["span"] = np.ptp(terms.values(rows.data.X), axis=1).repeat(each)
    names = [INTERCEPT, *term_names(terms, encoding)]
    if each > 1:
        names = [f"{name}[{label}]" for name in names for label in rows.classes[1:]]
    frame = pd.DataFrame(table, index=pd.Index(names, name="term"))
    return frame.iloc[1:] if likelihood.gives else frame  # A ratio's constant sets its reference.


class FittedSelector(GivesAnswers):
    model_: RefittedModel
    support_: Bools
    forced_: Bools

    @property
    def found_(self) -> bool:  # type: ignore[override]
        return bool((self.support_ & ~self.forced_).any())

    def predict(self, X: ArrayLike, exposure: ArrayLike | None = None) -> NDArray[Any]:
        """The model's value for each row or, for classes, the most probable one."""
        check_is_fitted(self)
        if not self._classes:
            return super().predict(X, exposure)
        self._exposure(exposure, 0)
        return self.classes_[np.nan_to_num(self._probabilities(X)).argmax(axis=1)]

    @property
    def _predicts_labels(self) -> bool:
        return bool(self._classes)

    def _read_columns(self) -> Ints:
        return self.model_._candidate.model.tree.used_columns

    @property
    def _estimates(self) -> FittedModel:
        return self.model_._candidate.model

    @property
    def _final_model(self) -> RefittedModel:
        """The one that is printed, exported and predicted with."""
        return self.model_

    @property
    def _classes(self) -> tuple[Any, ...]:  # type: ignore[override]
        return self.model_.classes if "model_" in vars(self) else ()

    @property
    def _chosen(self) -> Candidate:
        return self._final_model._candidate

    @property
    def _formula(self) -> Expression:
        return self._final_model.expression

    def _outputs(self, *, short: bool = False) -> dict[Any, Expression]:
        return super()._outputs()


class FittedEnsemble(FittedSelector):
    refit: str = "ordinary"
    averaged_model_: RefittedModel | None  # None if it was saved before there was one

    _settings_after_fit = ("refit",)

    def _read_columns(self) -> Ints:
        averaged = self.averaged_model_ or self.model_
        return np.union1d(super()._read_columns(), averaged._candidate.model.tree.used_columns)

    @property
    def _final_model(self) -> RefittedModel:
        return (self.refit == "averaged" and self.averaged_model_) or self.model_

    @property
    def _alternatives(self) -> dict[str, FittedFormula]:
        other = copy(self)
        other.refit = "averaged" if self._final_model is self.model_ else "ordinary"
        return {other.refit: other} if self.averaged_model_ else {}
