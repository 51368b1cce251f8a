"""What every fewterms estimator has, once it is fitted."""

from abc import ABC, abstractmethod
from typing import Any

from sklearn.base import BaseEstimator

from fewterms._arrays import Floats
from fewterms._encoding import Encoding
from fewterms._formula import Expression


class FormulaEstimator(BaseEstimator, ABC):
    """A regressor with its formula, or a selector with the one refitted on its columns."""

    encoding_: Encoding
    data_min_: Floats
    data_max_: Floats
    stopped_: str | None

    @property
    @abstractmethod
    def family_(self) -> str:
        """The name of the likelihood that was used."""

    @property
    @abstractmethod
    def notes_(self) -> tuple[str, ...]:
        """The sentences that a user must see beside the result."""

    @property
    @abstractmethod
    def _formula(self) -> Expression: ...

    @property
    def _short_formula(self) -> Expression:
        return self._formula

    def _outputs(self, *, short: bool = False) -> dict[Any, Expression]:
        """What it predicts: each class's probability by its label, or one formula under None."""
        return {None: self._short_formula if short else self._formula}

    def __sklearn_is_fitted__(self) -> bool:
        return "data_min_" in vars(self)
