"""What every fewterms estimator has."""

from abc import abstractmethod

from sklearn.base import BaseEstimator

from fewterms._estimators.fitted import FittedFormula


class FormulaEstimator(FittedFormula, BaseEstimator):
    """A fitted formula's behaviour, with scikit-learn's settings, cloning and tags."""

    @property
    @abstractmethod
    def notes_(self) -> tuple[str, ...]:
        """The sentences that a user must see beside the result."""
