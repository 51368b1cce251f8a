"""The fitted models that have no candidates to choose from."""

from typing import Any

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

    def _outputs(self, *, short: bool = False) -> dict[Any, Expression]:
        return self._final_model._outputs


class FittedEnsemble(FittedSelector):
    refit: str = "ordinary"
    averaged_model_: RefittedModel | None  # None if it was saved before there was one

    _settings_after_fit = ("refit",)

    @property
    def _final_model(self) -> RefittedModel:
        return (self.refit == "averaged" and self.averaged_model_) or self.model_

    @property
    def _alternatives(self) -> dict[str, dict[Any, Expression]]:
        if self._final_model is not self.model_:
            return {"ordinary": self.model_._outputs}
        return {"averaged": self.averaged_model_._outputs} if self.averaged_model_ else {}
