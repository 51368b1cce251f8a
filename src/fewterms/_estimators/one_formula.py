"""The fitted models that have no candidates to choose from."""

from fewterms._estimators.fitted import FittedFormula, check_is_fitted
from fewterms._formula import Expression
from fewterms._model.likelihoods import Gaussian
from fewterms._selection.linear_model import RefittedModel


class FittedGPSRM(FittedFormula):
    expression_: Expression

    @property
    def family_(self) -> str:
        check_is_fitted(self)
        return Gaussian.name

    @property
    def _formula(self) -> Expression:
        return self.expression_


class FittedSelector(FittedFormula):
    model_: RefittedModel

    @property
    def family_(self) -> str:
        return self.model_.family

    @property
    def _final_model(self) -> RefittedModel:
        """The one that is printed, exported and predicted with."""
        return self.model_

    @property
    def _formula(self) -> Expression:
        return self._final_model.expression


class FittedEnsemble(FittedSelector):
    refit: str = "ordinary"
    averaged_model_: RefittedModel | None

    _settings_after_fit = ("refit",)

    @property
    def _final_model(self) -> RefittedModel:
        return (self.refit == "averaged" and self.averaged_model_) or self.model_
