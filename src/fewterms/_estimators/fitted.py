"""What regressors and selectors have in common, once they are fitted.

`fewterms predict` and `export` read a saved model into a subclass of `FittedFormula` that cannot
fit. So no such class may import scikit-learn or numba, which would double their time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fewterms._columns.encoding import Column, Encoding
from fewterms._common.arrays import Floats, Ints
from fewterms._estimators.checks.inputs import check_new_data
from fewterms._expression.named import Input
from fewterms._formula import Expression
from fewterms._model.candidate import Cohort
from fewterms._model.likelihoods.likelihood import Likelihood
from fewterms._model.likelihoods.measurements import Gaussian

NO_FORMULA_FOUND = "Nothing reliable found: no formula explains the target better than a constant."
STOPS = {
    "time": "The time limit ended the search, so this run is not repeatable.",
    "interrupt": "The search was interrupted: this is the best so far, and is not repeatable.",
}


class FittedFormula(ABC):
    """A regressor with its formula, or a selector with the one refitted on its columns."""

    encoding_: Encoding
    data_min_: Floats
    data_max_: Floats
    n_features_in_: int
    feature_names_in_: NDArray[Any]
    found_: bool
    stopped_: str | None
    _cohort: Cohort | None = None  # None if it was saved before there was one

    _settings_after_fit: ClassVar[tuple[str, ...]] = ()  # those that predictions depend on

    @property
    @abstractmethod
    def family_(self) -> str:
        """The name of the likelihood that was used."""

    @property
    @abstractmethod
    def _formula(self) -> Expression: ...

    @property
    def _likelihood(self) -> Likelihood:
        return Gaussian()

    @property
    def _short_formula(self) -> Expression:
        return self._formula

    @property
    def _shown_formula(self) -> Expression:
        """For reading only: a constant that differs between groups stands as `top[Subject]`."""
        return self._short_formula

    def _read(self, X: ArrayLike) -> Floats:
        """Encoded, and with any blanks that it can average over."""
        check_is_fitted(self)
        used = [self.encoding_.names[at] for at in inputs_of(self)]
        return check_new_data(self, X, self.encoding_, used, has_blanks=self._cohort is not None)

    def _over_blanks(
        self, answer: Callable[[Floats], Floats], table: Floats, read: Ints | None = None
    ) -> Floats:
        """`answer[..., row]`, averaged over what the blanks in the columns that it reads may be."""
        return self._draws(answer, table, read).mean(axis=0)

    def _draws(
        self, answer: Callable[[Floats], Floats], table: Floats, read: Ints | None = None
    ) -> Floats:
        read = np.array(list(inputs_of(self)), np.int64) if read is None else read
        if self._cohort is None or not np.isnan(table[:, read]).any():
            return np.asarray(answer(table))[None]
        return np.array([answer(rows) for rows in self._cohort.completed(table, read)])

    def _values(self, X: ArrayLike) -> Floats:
        """`[output, row]`."""
        return self._over_blanks(self._evaluated, self._read(X))

    def _evaluated(self, table: Floats) -> Floats:
        return np.array([each.evaluate(table) for each in self._outputs().values()])

    @property
    def _columns(self) -> tuple[Column, ...]:
        """Those of the table that it was fitted to."""
        return self.encoding_.columns

    @property
    def _label_columns(self) -> list[str]:
        """Those that it needs, though no formula reads them."""
        return []

    def _read_columns(self) -> Ints:
        """The encoded columns that any of its formulas reads."""
        return self._formula._tree.used_columns

    def _outputs(self, *, short: bool = False) -> dict[Any, Expression]:
        """What it predicts: each class's probability by its label, or one formula under None."""
        return {None: self._short_formula if short else self._formula}

    @property
    def _alternatives(self) -> dict[str, "FittedFormula"]:
        """By name, other models of the same fit that are validated beside the printed one."""
        return {}

    def __sklearn_is_fitted__(self) -> bool:
        return "data_min_" in vars(self)


class FittedGPSRM(FittedFormula):
    expression_: Expression
    formula_: str
    history_: pd.DataFrame

    @property
    def found_(self) -> bool:  # type: ignore[override]
        return bool(self.expression_.variables)

    @property
    def family_(self) -> str:
        check_is_fitted(self)
        return Gaussian.name

    @property
    def _formula(self) -> Expression:
        return self.expression_

    def _read_columns(self) -> Ints:
        formulas = [self.expression_, *self.history_["expression"]]
        return np.unique(np.concatenate([each._tree.used_columns for each in formulas]))


def check_is_fitted(model: FittedFormula, attribute: str = "data_min_") -> None:
    """As scikit-learn's, which is imported only to raise its error."""
    if attribute not in vars(model):
        from sklearn.utils import validation

        validation.check_is_fitted(model, attribute)


def formula_of(model: FittedFormula) -> Expression:
    """A regressor's formula, or that of the model refitted on a selector's columns."""
    return model._formula


def outputs_of(model: FittedFormula, *, short: bool = False) -> dict[Any, Expression]:
    """For three classes or more, each one's probability by its label. Else one formula, by None."""
    return model._outputs(short=short)


def inputs_of(model: FittedFormula) -> dict[int, Input]:
    """The encoded columns that the model reads, by their places."""
    inputs = (each._named.inputs.items() for each in outputs_of(model).values())
    return dict(sorted(dict(chain(*inputs)).items()))


def used_columns(model: FittedFormula) -> list[str]:
    """The columns of the table that a prediction needs."""
    inputs = inputs_of(model).values()
    return [*dict.fromkeys(source.column.name for source in inputs), *model._label_columns]


def training_ranges(model: FittedFormula) -> dict[str, tuple[float, float]]:
    """The least and greatest training value of each numeric column that the formula reads."""
    return {
        source.name: (float(model.data_min_[index]), float(model.data_max_[index]))
        for index, source in inputs_of(model).items()
        if source.level is None
    }


def stopped(model: FittedFormula) -> str | None:
    """Whether the search was cut short, by "time" or by an "interrupt"."""
    return model.stopped_


def rounded(formula: Expression, X: pd.DataFrame, y: ArrayLike | None = None) -> Expression:
    """With the fewest digits that keep each value to 0.1% of the spread, and 10% of the noise."""
    exact, tree = formula.evaluate(X), formula._tree
    tolerance = 1e-3 * (np.ptp(exact) or abs(exact[0]))
    if y is not None:
        tolerance = min(tolerance, 0.1 * np.abs(exact - np.asarray(y)).mean())
    for digits in range(3, 16):
        constants = [float(f"{value:.{digits}g}") for value in tree.values[tree.constant_nodes]]
        short = formula._with_tree(tree.with_constants(np.array(constants)))
        if np.all(np.abs(short.evaluate(X) - exact) <= tolerance):
            return short
    return formula


def guess_text(guess: str | Expression) -> str:
    """A fitted formula stands for its form: its constants go by name, to be fitted again."""
    return guess if isinstance(guess, str) else str(guess._of(replace(guess._named, free=True)))
