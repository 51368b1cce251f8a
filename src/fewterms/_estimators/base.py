"""What every estimator has beside its fitted formula: scikit-learn's behaviour, and a display."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, estimator_html_repr

from fewterms._estimators.answers import GivesAnswers
from fewterms._estimators.fitted import FittedFormula
from fewterms._export import mathml


@dataclass(kw_only=True, repr=False, eq=False)
class FormulaEstimator(FittedFormula, BaseEstimator):
    """A fitted formula's behaviour, with scikit-learn's settings, cloning and tags."""

    random_state: int | np.random.RandomState | np.random.Generator | None = None
    n_jobs: int | None = None
    verbose: int = 0

    @property
    @abstractmethod
    def notes_(self) -> tuple[str, ...]:
        """The sentences that a user must see beside the result."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class ShowsFormula(FormulaEstimator):
    """Shows the typeset formula above scikit-learn's diagram."""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = {"text/plain": repr(self)}
        page = estimator_html_repr(self) if get_config()["display"] == "diagram" else ""
        if self.__sklearn_is_fitted__():
            formula = self._shown_formula
            bundle["text/latex"] = formula._repr_latex_()
            typeset = mathml.element(formula._named)
            page = f'<div style="font-size: 1.3em; padding: 0.5em 0">{typeset}</div>{page}'
        return bundle | {"text/html": page} if page else bundle


class Regressor(RegressorMixin):
    """A regressor to scikit-learn, but with the score that suits its family."""

    score = GivesAnswers.score
